"""Trains the g2p example in turn with gopipe and with PyTorch's fastest configuration, and prints the ratio.

usage: speed.py GOPIPE BASELINE [--rounds N] [--steps N]

BASELINE is shared/baselines/torch_g2p.py; run this with a Python that has PyTorch, on an idle machine.
gopipe's figure covers all its steps, with reading and warm-up; PyTorch's leaves both out.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CONFIGURATIONS = [["--threads", "2"], ["--ranks", "2"], ["--threads", "2", "--bf16"], ["--ranks", "2", "--bf16"]]


def pytorch_speed(baseline: str, flags: list[str], steps: int) -> float:
    output = subprocess.check_output([sys.executable, baseline, *flags, "--steps", str(steps)], text=True)
    return float(json.loads(output.splitlines()[-1])["tokens_per_second"])


def run_gopipe(gopipe: str, example: Path, steps: int) -> dict[str, float]:
    """Returns the run's summary, with the whole process's wall time and peak memory."""
    with tempfile.TemporaryDirectory() as output:
        flags = ["--output", output, "--device", "cpu", "--ranks", "2", "--threads", "1", "--stop-after", str(steps), "--set", "cache=off"]
        began = time.perf_counter()
        process = subprocess.Popen([gopipe, "run", example / "pipeline.yaml", *flags], stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        if status:
            sys.exit(f"gopipe run failed:\n{(Path(output) / 'log.txt').read_text()}")
        summary = json.loads((Path(output) / "metrics.jsonl").read_text().splitlines()[-1])
    return {**summary, "speed": summary["tokens"] / summary["train_seconds"], "seconds": seconds, "megabytes": usage.ru_maxrss * 1024 / 1e6}


def show(name: str, values: list[float], form: str) -> None:
    print(f"{name}: {statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("gopipe")
    parser.add_argument("baseline")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=150, help="gopipe's steps a round")
    args = parser.parse_args()
    trials = [pytorch_speed(args.baseline, flags, 6) for flags in CONFIGURATIONS]
    for flags, speed in zip(CONFIGURATIONS, trials, strict=True):
        print(f"PyTorch {' '.join(flags)}, short trial: {speed:,.0f} tokens/s", flush=True)
    best = CONFIGURATIONS[trials.index(max(trials))]
    with tempfile.TemporaryDirectory() as folder:
        example = Path(folder) / "g2p"
        subprocess.run([args.gopipe, "init", "g2p", example], check=True, capture_output=True)
        rounds = [(run_gopipe(args.gopipe, example, args.steps), pytorch_speed(args.baseline, best, 40)) for _ in range(args.rounds)]
        single_steps = [run_gopipe(args.gopipe, example, 1)["seconds"] for _ in range(args.rounds)]
    show(f"PyTorch {' '.join(best)}, tokens/s", [theirs for _, theirs in rounds], ",.0f")
    show("gopipe --ranks 2, tokens/s", [ours["speed"] for ours, _ in rounds], ",.0f")
    show("ratio", [ours["speed"] / theirs for ours, theirs in rounds], ".2f")
    show("computing share", [ours["compute_share"] for ours, _ in rounds], ".1%")
    show("peak memory, MB", [ours["megabytes"] for ours, _ in rounds], ".0f")
    show("a whole run of one step with its checkpoint, s", single_steps, ".2f")


if __name__ == "__main__":
    main()
