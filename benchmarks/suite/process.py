"""Runs the contestants, each of which prints JSON, and finds their peak memory."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
WORK = ROOT / ".cache" / "bench"
GOPIPE = ROOT / "bin" / "gopipe"

Command = Sequence[str | Path | int]


def shared_memory(pid: int) -> int:
    """Returns the bytes that a process and its descendants hold, with shared pages counted once."""
    try:
        rollup = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except (FileNotFoundError, ProcessLookupError):
        return 0
    own = sum(1024 * int(line.split()[1]) for line in rollup if line.startswith("Pss:"))
    return own + sum(shared_memory(int(child)) for child in children)


def run(command: Command, env: dict[str, str] | None = None, watch_memory: bool = False) -> tuple[bytes, int]:
    """Returns what a command prints and, if asked, its peak memory. Watching costs the command some speed."""
    words, peak = [str(word) for word in command], 0
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
        with subprocess.Popen(words, cwd=ROOT, env=os.environ | (env or {}), stdout=out, stderr=errors) as process:
            while watch_memory and process.poll() is None:
                peak = max(peak, shared_memory(process.pid))
                time.sleep(0.25)
        out.seek(0)
        errors.seek(0)
        if process.returncode:
            raise RuntimeError(f"{' '.join(words)} failed:\n{errors.read().decode()[-2000:]}")
        return out.read(), peak


def run_json(command: Command, env: dict[str, str] | None = None, watch_memory: bool = False) -> dict[str, Any]:
    """Returns the last line that a command prints, with `memory` added if it was watched."""
    printed, peak = run(command, env, watch_memory)
    return json.loads(printed.splitlines()[-1]) | ({"memory": peak} if watch_memory else {})


def limits(threads: int, memory: bool = False) -> dict[str, Any]:
    return run_json([WORK / "bin" / "limits", "-threads", threads, f"-memory={memory}"])
