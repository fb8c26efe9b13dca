"""Trains each example in turn with gopipe and with PyTorch's fastest configuration."""

import importlib
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.suite.example import Example, Span, half_trained_g2p, stream, train, useful_flops
from benchmarks.suite.flops import g2p_flops
from benchmarks.suite.process import Command, has_bfloat16, limits, run_json, tcmalloc
from benchmarks.suite.results import Figure, ratios

# A step reads and writes each parameter, its gradient and its two moments at least once.
LEAST_BYTES_A_PARAMETER = 32


@dataclass
class Peer:
    """One configuration of PyTorch, with the outcome of its short trial."""

    flags: list[str]
    tcmalloc: bool
    trial: dict[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        return " ".join(self.flags) + (", tcmalloc" if self.tcmalloc else "")

    def run(self, command: Command, watch_memory: bool = False) -> dict[str, Any]:
        return run_json([sys.executable, *command, *self.flags], tcmalloc() if self.tcmalloc else None, watch_memory)


@dataclass
class Contest:
    name: str
    example: Example
    span: Span
    flops: int
    peer_command: Callable[[bool], Command]
    """Takes whether this is a trial."""
    peer_speed: Callable[[dict[str, Any], dict[str, Any]], float]
    """Takes what the peer and gopipe printed, and returns target tokens a second."""
    targets: tuple[float, float]
    """In float32 and in bfloat16."""
    best_of_both: bool = False
    """Whether each of gopipe's precisions meets the faster of PyTorch's."""

    def trials(self, bfloat16: bool) -> list[Peer]:
        """Returns the configurations, the fastest first: threads or ranks, then the faster with another allocator."""

        def tried(peer: Peer) -> Peer:
            peer.trial = peer.run(self.peer_command(True), watch_memory=True)
            return peer

        peers = [tried(Peer([way, "2", *["--bf16"] * bfloat16], tcmalloc=False)) for way in ("--threads", "--ranks")]
        peers.append(tried(Peer(min(peers, key=self.slowness).flags, tcmalloc=True)))
        return sorted(peers, key=self.slowness)

    def slowness(self, peer: Peer) -> float:
        return 1 / self.peer_speed(peer.trial, {"tokens": 1})

    def run(self, rounds: int) -> list[Figure]:
        # Without the instructions, PyTorch's bfloat16 is many times slower than its float32.
        peers = {"float32": self.trials(False)} | ({"bfloat16": self.trials(True)} if has_bfloat16() else {})
        if self.best_of_both:
            peers = dict.fromkeys(["float32", "bfloat16"], sorted(sum(peers.values(), []), key=self.slowness))
        files = {precision: self.example.variant(precision, {"train.precision": precision}) for precision in peers}
        runs: dict[str, list[dict[str, Any]]] = {}
        for _ in range(rounds):
            turn = {"limits": limits(2, memory=True)}
            for precision, ranked in peers.items():
                turn[precision] = train(files[precision], self.span)
                if str(ranked[0]) not in turn:
                    turn[str(ranked[0])] = ranked[0].run(self.peer_command(False))
            turn["2 threads"] = train(files["float32"], self.span, ranks=1, threads=2)
            turn["1 thread"] = train(files["float32"], self.span, ranks=1)
            for key, outcome in turn.items():
                runs.setdefault(key, []).append(outcome)
        against = [
            figure
            for (precision, ranked), target in zip(peers.items(), self.targets, strict=False)
            for figure in self.against(precision, runs[precision], ranked, runs[str(ranked[0])], target)
        ]
        return against + self.own_figures(runs) + memory_figures(runs, peers["float32"])

    def against(self, precision: str, ours: list[Any], ranked: list[Peer], theirs: list[Any], target: float) -> list[Figure]:
        if abs(theirs[0]["parameters"] / ours[0]["parameters"] - 1) > 0.01:
            raise RuntimeError(f"gopipe has {ours[0]['parameters']} parameters and the twin {theirs[0]['parameters']}: update the twin")
        our_speeds = [run["tokens"] / run["seconds"] for run in ours]
        their_speeds = [self.peer_speed(peer, run) for peer, run in zip(theirs, ours, strict=True)]
        others = "; ".join(f"{peer}: {self.slowness(ranked[0]) / self.slowness(peer):.2f} of it" for peer in ranked[1:])
        emulated = precision == "bfloat16" and not has_bfloat16()
        ratio = Figure(f"{precision}: against PyTorch", ratios(our_speeds, their_speeds), at_least=target)
        if emulated:
            ratio.note = "no AVX512-BF16 here: rounded, then multiplied in float32"
            return [ratio]
        ratio.chart = f"Training {self.name}, {precision}: PyTorch"
        return [
            ratio,
            Figure(f"{precision}: gopipe on 2 ranks, target tokens a second", our_speeds, "{:,.0f}"),
            Figure(f"{precision}: PyTorch {ranked[0]}", their_speeds, "{:,.0f}", note=others),
        ]

    def own_figures(self, runs: dict[str, list[Any]]) -> list[Figure]:
        def column(run: str, key: str) -> list[float]:
            return [outcome[key] for outcome in runs[run]]

        seconds, alone = column("float32", "seconds"), column("1 thread", "seconds")
        least_bytes = LEAST_BYTES_A_PARAMETER * runs["float32"][0]["parameters"] * self.span.steps
        return [
            Figure(
                "useful FLOPs over the FMA peak",
                ratios([self.flops / s for s in seconds], column("limits", "flops")),
                "{:.1%}",
                at_least=0.55 if self.name == "g2p" else None,
                note=f"{self.flops / runs['float32'][0]['tokens'] / 1e6:.1f} MFLOP a token, with the products by a ReLU's zeros",
            ),
            Figure(
                "least memory traffic over the bandwidth", ratios([least_bytes / s for s in seconds], column("limits", "bytes")), "{:.1%}"
            ),
            Figure("2 ranks against 1 thread", ratios(alone, seconds), at_least=1.9),
            Figure("2 threads against 1 thread", ratios(alone, column("2 threads", "seconds")), at_least=1.75),
            Figure("computing share on 2 ranks", column("float32", "compute_share"), "{:.1%}", at_least=0.97),
            Figure(
                "heap allocations a steady step, in the whole process on 2 ranks",
                ratios(column("float32", "steady_allocations"), column("float32", "steady_steps")),
                "{:.2f}",
                at_most=0,
            ),
        ]


def memory_figures(runs: dict[str, list[Any]], peers: list[Peer]) -> list[Figure]:
    """Ranks are compared with PyTorch's ranks and threads with its threads, at the leaner of its allocators."""
    figures = []
    for ours, way in (runs["float32"], "ranks"), (runs["2 threads"], "threads"):
        theirs = min(peer.trial["memory"] for peer in peers if f"--{way}" in peer.flags)
        training, saving = (max(run[key] for run in ours) / 1e6 for key in ("memory", "memory_with_checkpoint"))
        note = f"{training:.0f} MB ({saving:.0f} with a checkpoint) against {theirs / 1e6:.0f} MB"
        figures.append(Figure(f"peak memory on 2 {way} over PyTorch's", [run["memory"] / theirs for run in ours], at_most=1 / 3, note=note))
    return figures


def g2p(shared: Path, rounds: int) -> list[Figure]:
    """Starts from the weights halfway through the example, as a ReLU's zeros, and with them the speed, grow during training."""
    example, span = Example("g2p"), Span(5, 50)
    example.settings["train"]["init"] = {"from": str(half_trained_g2p().folder / "run" / "checkpoints" / "last")}
    flops = useful_flops(stream(example.variant("float32"), span), span, g2p_flops(example.settings["graph"]))

    def command(trial: bool) -> Command:
        return [shared / "baselines" / "torch_g2p.py", "--steps", 8 if trial else 16]

    return Contest("g2p", example, span, flops, command, lambda peer, _: peer["tokens_per_second"], (3, 4), best_of_both=True).run(rounds)


def with_twin(name: str, data: Path, span: Span, rounds: int) -> list[Figure]:
    example = Example(name, data)
    streams = stream(example.variant("float32"), span)
    flops = useful_flops(streams, span, importlib.import_module(f"benchmarks.{name}.twin").flops)

    def command(trial: bool) -> Command:
        return [
            "-m",
            "benchmarks.suite.peer",
            name,
            *streams,
            "--warm-up",
            span.warm_up,
            "--steps",
            span.steps // 2 if trial else span.steps,
        ]

    return Contest(name, example, span, flops, command, lambda peer, ours: ours["tokens"] / peer["seconds"], (2, 2)).run(rounds)


def translate(shared: Path, rounds: int) -> list[Figure]:
    return with_twin("translate", shared / "data" / "multi30k", Span(2, 8), rounds)


def digits(shared: Path, rounds: int) -> list[Figure]:
    return with_twin("digits", shared / "data" / "fsdd", Span(4, 70), rounds)
