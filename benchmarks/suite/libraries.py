"""What the peers need to run at their fastest on this processor."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path

from benchmarks.suite.process import limits

# tcmalloc keeps freed memory. OpenBLAS replaces PyTorch's MKL, which leaves AVX-512 unused on AMD's processors.
PRELOADABLE = {"tcmalloc": "libtcmalloc_minimal.so", "OpenBLAS": "libopenblas.so"}


@functools.cache
def our_kernels() -> str:
    return limits(1)["kernels"]


def instruction_settings() -> dict[str, str]:
    """Gives the peers the vectors that gopipe uses. OpenBLAS takes some new processors for old ones."""
    if our_kernels() != "avx2":
        return {"OPENBLAS_CORETYPE": "SkylakeX"}
    return {"OPENBLAS_CORETYPE": "Haswell", "ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}


def peers_have_bfloat16() -> bool:
    return our_kernels() != "avx2" and "avx512_bf16" in Path("/proc/cpuinfo").read_text()


def preloading(libraries: Sequence[str], threads: int) -> dict[str, str]:
    """Returns the environment in which PyTorch, with so many threads a process, uses these of PRELOADABLE."""
    paths = (f"{os.environ['GOPIPE_BLAS']}/{PRELOADABLE[name]}" for name in libraries)
    return {"LD_PRELOAD": " ".join(paths), "OPENBLAS_NUM_THREADS": str(threads)}
