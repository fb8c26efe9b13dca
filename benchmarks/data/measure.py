"""Times whole processes, and compares them in alternation so that drift hits both sides."""

import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

Command = list[str | Path]


def output(command: Command) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return done.stdout


def seconds(command: Command, must_print: str = "") -> float:
    began = time.perf_counter()
    printed = output(command)
    took = time.perf_counter() - began
    if must_print not in printed:
        raise SystemExit(f"{' '.join(map(str, command))} did not print {must_print!r}:\n{printed}")
    return took


def alternate(rounds: int, *runs: Callable[[], float]) -> list[list[float]]:
    """Returns each run's times, after one round that warms the page cache."""
    table = [[run() for run in runs] for _ in range(rounds + 1)]
    return [list(times) for times in zip(*table[1:], strict=True)]


def median_ratio(above: list[float], below: list[float]) -> float:
    return median(a / b for a, b in zip(above, below, strict=True))


def peak_memory(command: Command) -> int:
    """Returns the most bytes that a process held beside mapped files, sampled every 2 ms."""
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
                if line.startswith("RssAnon:"):
                    peak = max(peak, 1024 * int(line.split()[1]))
            time.sleep(0.002)
    if process.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} failed")
    return peak
