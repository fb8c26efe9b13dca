"""Measures reading and converting data on two cores, and exits with 1 if a target is missed.

usage: python benchmarks/data/run.py [PART...] [--dir DIR] [--rounds N]

It needs Linux, the folder ../shared, 4 GB of disk, and a Python with h5py and datasets.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from measure import Command, alternate, median_ratio, output, peak_memory, seconds

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
SHARED = ROOT.parent / "shared"
BASELINE = SHARED / "baselines" / "h5py_loader.py"
EXAMPLES = {"text": 1_300_000, "speech": 5000, "speech-gzip": 2000}
WORDS = 132_575
BUDGET, BYTES_AN_EXAMPLE = 256 << 20, 48


def verdict(text: str, met: bool) -> bool:
    print(f"{'ok    ' if met else 'MISSED'} {text}", flush=True)
    return met


def note(text: str) -> None:
    print(f"       {text}", flush=True)


def reading(name: str) -> Command:
    return ["./gopipe", "check", "--read", f"{name}.yaml"]


def gopipe_seconds(name: str, examples: int) -> float:
    return seconds(reading(name), f"{examples:,} examples")


def h5py_seconds(name: str) -> float:
    return float(json.loads(output([sys.executable, BASELINE, "read", f"{name}.hdf"]))["seconds"])


def read(rounds: int) -> bool:
    met = True
    for name, target in (("text", 5), ("speech", 2), ("speech-gzip", 2.5)):
        runs = [partial(gopipe_seconds, name, EXAMPLES[name]), partial(h5py_seconds, name)]
        if name == "speech":
            runs.append(partial(seconds, ["./copy", "speech.hdf"]))
        own, h5py, *copy = alternate(rounds, *runs)
        ratio = median_ratio(h5py, own)
        text = f"read {name}: {median(own):.3f} s, h5py {median(h5py):.3f} s: {ratio:.2f}x (target {target}x)"
        share = median_ratio(copy[0], own) if copy else 0
        if copy:
            text += f"; a plain copy {median(copy[0]):.3f} s: {share:.0%} of its speed (or target 80%)"
        met &= verdict(text, ratio >= target or share >= 0.8)
    return met


def write_seconds(command: Command, must_print: str = "") -> float:
    os.sync()
    took = seconds(command, must_print)
    Path("out.hdf").unlink()
    return took


def dump_seconds(source: str | Path, examples: int, *flags: str) -> float:
    return write_seconds(["./hdf-dump", source, "out.hdf", "--force", *flags], f"wrote {examples} of")


def dump(rounds: int) -> bool:
    met = True
    for source, n in (("text.hdf", EXAMPLES["text"]), (SHARED / "data/cmudict/train.tsv.gz", WORDS)):
        rate = n / median(alternate(rounds, partial(dump_seconds, source, n))[0])
        met &= verdict(f"dump {Path(source).name}: {rate:,.0f} sequences/s (target 200,000)", rate >= 200_000)
    synced_cp: Command = ["sh", "-c", "cp --reflink=never speech.hdf out.hdf && sync out.hdf"]
    own, cp = alternate(rounds, partial(dump_seconds, "speech.hdf", EXAMPLES["speech"]), partial(write_seconds, synced_cp))
    ratio = median_ratio(own, cp)
    met &= verdict(f"dump speech: {median(own):.2f} s, a synced cp {median(cp):.2f} s: {ratio:.2f}x its time (target 1.5x)", ratio <= 1.5)
    for method in ("zstd", "gzip"):
        note(f"dump speech with {method}: {dump_seconds('speech.hdf', EXAMPLES['speech'], '--compress', method):.2f} s")
    return met


def scale(rounds: int) -> bool:
    if not Path("text-10.hdf").exists():
        output(["./hdf-dump", *["text.hdf"] * 10, "text-10.hdf"])
    met = True
    for name, source in (("text", "text-10.hdf"), ("speech-gzip", json.dumps(["speech-gzip.hdf"] * 10))):
        large, n = f"{name}-10", EXAMPLES[name]
        Path(f"{large}.yaml").write_text(Path(f"{name}.yaml").read_text().replace(f"{name}.hdf", source))
        runs = partial(gopipe_seconds, name, n), partial(gopipe_seconds, large, 10 * n)
        once, tenfold = alternate(rounds if name == "text" else 1, *runs)
        growth = median_ratio(tenfold, once)
        met &= verdict(f"{name} at ten times the size: {median(tenfold):.2f} s, {growth:.1f}x the time (target 10x)", growth <= 10)
        peaks = peak_memory(reading(name)), peak_memory(reading(large))
        for examples, peak in zip((n, 10 * n), peaks, strict=True):
            allowed = BUDGET + BYTES_AN_EXAMPLE * examples
            met &= verdict(f"{name}, {examples:,} examples: {peak >> 20} MB (target {allowed >> 20} MB)", peak <= allowed)
        if name == "text":
            each = (peaks[1] - peaks[0]) / (9 * n)
            met &= verdict(f"{name}: {each:.1f} bytes a further example (target {BYTES_AN_EXAMPLE})", each <= BYTES_AN_EXAMPLE)
    note(f"dump speech: {peak_memory(['./hdf-dump', 'speech.hdf', 'out.hdf', '--force']) >> 20} MB")
    Path("out.hdf").unlink()
    return met


def peers(rounds: int) -> bool:
    """Compares loaders on CMUdict as ids, shuffled, in batches of 64. It has no target."""
    encode = [{"encode": {"field": field, "vocab": field}} for field in ("word", "phones")]
    data = {"train": {"source": str(SHARED / "data/cmudict/train.tsv.gz"), "map": encode}}
    Path("encode.yaml").write_text(json.dumps({"vocabs": {"word": {"split": "chars"}, "phones": {}}, "data": data}))
    output(["./hdf-dump", "encode.yaml", "cmudict.hdf", "--input", "word", "--force"])
    Path("cmudict.yaml").write_text("data: {train: {source: cmudict.hdf, order: random, batch: {max_seqs: 64}}}")
    hf_loader: Command = [sys.executable, HERE / "hf_loader.py", "cmudict.hdf", "64"]
    own, hf = alternate(rounds, partial(gopipe_seconds, "cmudict", WORDS), lambda: float(output(hf_loader)))
    note(f"read CMUdict: {WORDS / median(own):,.0f} sequences/s, HF datasets {WORDS / median(hf):,.0f}: {median_ratio(hf, own):.0f}x")
    return True


PARTS: dict[str, Callable[[int], bool]] = {"read": read, "dump": dump, "scale": scale, "peers": peers}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--dir", type=Path, default=ROOT / ".cache" / "benchmarks" / "data", help="where the files are made and kept")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    if set(args.parts) - set(PARTS) or args.rounds < 1:
        parser.error(f"give parts among {', '.join(PARTS)}, and at least one round")
    if not BASELINE.exists():
        sys.exit(f"{BASELINE} is missing: put the folder shared beside the checkout")
    folder = args.dir.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["go", "build", "-o", folder, "./cmd/gopipe", "./cmd/hdf-dump", "./benchmarks/data/copy"], cwd=ROOT, check=True)
    os.chdir(folder)
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    if not Path("speech-gzip.yaml").exists():
        output([sys.executable, BASELINE, "make", "."])
    results = [PARTS[part](args.rounds) for part in args.parts or PARTS]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
