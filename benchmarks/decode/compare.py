"""Times gopipe's decoding beside PyTorch's on a trained Transformer's dev data, each in its fastest setting.

usage: python -m benchmarks.decode.compare PIPELINE [--beam N]... [--rounds N] [--cores N]
"""

import argparse
import json
import statistics
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.decode.model import Architecture
from benchmarks.suite.libraries import PRELOADABLE, preloading
from benchmarks.suite.process import WORK, run, run_json

# Rounding may turn a near tie, but no more than that.
LEAST_AGREEMENT = 0.99

Setting = dict[str, Any]


@dataclass
class Comparison:
    """Each round's seconds, the settings that were fastest, and the share of examples with the same output."""

    gopipe: list[float]
    pytorch: list[float]
    gopipe_setting: Setting
    pytorch_setting: Setting
    examples: int
    agreement: float


def fastest(decode: Callable[[Setting], dict[str, Any]], best: Setting, changes: Sequence[Setting]) -> Setting:
    """Tries one change after another, and keeps those that help."""
    least = decode(best)["seconds"]
    for change in changes:
        if (seconds := decode(best | change)["seconds"]) < least:
            best, least = best | change, seconds
    return best


def flags(setting: Setting) -> list[str]:
    return [f"--{key}" if value is True else f"--{key}={value}" for key, value in setting.items() if value is not False]


def measure(pipeline: Path, beam: int, rounds: int, cores: int = 2, preload: bool = False, tune: bool = True) -> Comparison:
    """Preload lets PyTorch use the libraries in $GOPIPE_BLAS. Without tune, both sides keep the settings that their search begins with."""
    program, field = WORK / "bin" / "decode", Architecture(pipeline).source
    run(["go", "build", "-o", program, "./benchmarks/decode"])
    with tempfile.NamedTemporaryFile("w") as sources:

        def ours(setting: Setting) -> dict[str, Any]:
            return run_json([program, *flags(setting | {"beam": beam, "field": field}), pipeline])

        def theirs(setting: Setting) -> dict[str, Any]:
            options = {key: value for key, value in setting.items() if key not in PRELOADABLE} | {"beam": beam}
            env = preloading([name for name in PRELOADABLE if setting.get(name)], setting["threads"])
            return run_json([sys.executable, "-m", "benchmarks.decode.twin", pipeline, sources.name, *flags(options)], env)

        threaded, our_setting = {"ranks": 1, "threads": cores}, {"ranks": cores, "threads": 1, "batch": 64}
        their_setting = our_setting | {"batch": 256, "onednn": True} | dict.fromkeys(PRELOADABLE, preload)
        json.dump(ours(our_setting)["sources"], sources)
        sources.flush()
        if tune:
            our_setting = fastest(ours, our_setting, [{"batch": 32}, {"batch": 256}, threaded])
            changes: list[Setting] = [{"onednn": False}, {"OpenBLAS": False}, {"batch": 64}, {"batch": 128}, {"batch": 512}, threaded]
            their_setting = fastest(theirs, their_setting, changes)
        first, second = zip(*((ours(our_setting), theirs(their_setting)) for _ in range(rounds)), strict=True)
    agreement = statistics.mean(a == b for a, b in zip(first[0]["outputs"], second[0]["outputs"], strict=True))
    if agreement < LEAST_AGREEMENT:
        raise RuntimeError(f"with a beam of {beam}, only {agreement:.1%} of the outputs agree, so the times cannot be compared")
    return Comparison(
        [r["seconds"] for r in first], [r["seconds"] for r in second], our_setting, their_setting, len(first[0]["outputs"]), agreement
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pipeline", type=Path)
    parser.add_argument("--beam", type=int, action="append")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--cores", type=int, default=2)
    args = parser.parse_args()
    for width in args.beam or [1, 5]:
        found = measure(args.pipeline.resolve(), width, args.rounds, args.cores)
        ratio = statistics.median(theirs / ours for ours, theirs in zip(found.gopipe, found.pytorch, strict=True))
        print(json.dumps({"beam": width, "ratio": ratio} | vars(found)), flush=True)
