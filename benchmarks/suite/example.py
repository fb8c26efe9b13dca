"""An example's folder, variants of its pipeline file, and the batches that gopipe makes of it."""

import copy
import functools
import itertools
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import yaml

from benchmarks.suite.process import GOPIPE, ROOT, WORK, run, run_json

LENGTHS = "_lengths"
HALF_OF_G2P = 250

Flops = Callable[[dict[str, int], dict[str, int]], int]
"""The FLOPs of one example's forward products, from its fields' lengths and classes."""


def classes_of(schema: pa.Schema) -> dict[str, int]:
    return {field.name: int(field.metadata[b"classes"]) for field in schema if b"classes" in (field.metadata or {})}


def steps_in(paths: list[Path]) -> Iterator[list[pa.RecordBatch]]:
    """Yields each step's batches, from the streams of successive epochs."""
    for path in paths:
        for _, batches in itertools.groupby(pa.ipc.open_stream(path), key=lambda batch: batch["step"][0].as_py()):
            yield list(batches)


@dataclass
class Span:
    """The steps that are timed, and those before them."""

    warm_up: int
    steps: int


class Example:
    def __init__(self, name: str, data: Path | None = None, folder: str = "") -> None:
        """Writes the example afresh, with the files of the folder `data` if it has no data of its own."""
        self.folder = WORK / "examples" / (folder or name)
        shutil.rmtree(self.folder, ignore_errors=True)
        if data:
            self.folder.mkdir(parents=True)
            for file in ROOT / "examples" / name / "pipeline.yaml", *data.iterdir():
                shutil.copyfile(file, self.folder / file.name)
        else:
            run([GOPIPE, "init", name, self.folder])
        self.settings: dict[str, Any] = yaml.safe_load((self.folder / "pipeline.yaml").read_text())

    def variant(self, name: str, changes: dict[str, Any] | None = None) -> Path:
        """Writes a pipeline file that only trains, with changes by dotted key."""
        settings = {key: copy.deepcopy(value) for key, value in self.settings.items() if key != "evaluate"}
        settings["log"] = {"every": "1000000 steps", "report": False}
        settings["train"].pop("early_stop", None)
        for dotted, value in (changes or {}).items():
            *parents, last = dotted.split(".")
            place = settings
            for parent in parents:
                place = place[parent]
            place[last] = value
        path = self.folder / f"{name}.yaml"
        path.write_text(yaml.safe_dump(settings, sort_keys=False))
        return path


@functools.cache
def half_trained_g2p() -> Example:
    example = Example("g2p", folder="g2p-trained")
    run([GOPIPE, "run", example.folder / "pipeline.yaml", "--device", "cpu", "--stop-after", HALF_OF_G2P])
    return example


def stream(pipeline: Path, span: Span) -> list[Path]:
    """Writes the batches of as many epochs as the span reaches into."""
    paths: list[Path] = []
    while sum(1 for _ in steps_in(paths)) < span.warm_up + span.steps:
        paths.append(pipeline.with_suffix(f".{len(paths) + 1}.arrows"))
        paths[-1].write_bytes(run([GOPIPE, "stream", pipeline, "--epoch", len(paths)])[0])
    return paths


def useful_flops(streams: list[Path], span: Span, forward: Flops) -> int:
    """Counts the products of the timed steps, without padding or recomputation. A backward pass has two for each."""
    total = 0
    for batch in itertools.chain(*itertools.islice(steps_in(streams), span.warm_up, span.warm_up + span.steps)):
        lengths = {name.removesuffix(LENGTHS): batch[name].to_pylist() for name in batch.schema.names if name.endswith(LENGTHS)}
        classes = classes_of(batch.schema)
        total += sum(forward(dict(zip(lengths, row, strict=True)), classes) for row in zip(*lengths.values(), strict=True))
    return 3 * total


def train(pipeline: Path, span: Span, ranks: int = 2, threads: int = 1) -> dict[str, Any]:
    return run_json(
        [WORK / "bin" / "trainer", "-ranks", ranks, "-threads", threads, "-warm-up", span.warm_up, "-steps", span.steps, pipeline]
    )
