"""Trains each example in turn with gopipe and with PyTorch's fastest configuration."""

import importlib
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.suite.example import Example, Span, half_trained_g2p, stream, train, useful_flops
from benchmarks.suite.flops import g2p_flops
from benchmarks.suite.libraries import our_kernels, peers_have_bfloat16, preloading
from benchmarks.suite.process import Command, limits, run_json
from benchmarks.suite.results import Figure, ratios

# A step reads and writes each parameter, its gradient and its two moments at least once.
LEAST_BYTES_A_PARAMETER = 32
# A short trial may mislead, so this many of each precision's configurations take part in the rounds.
FINALISTS = 2


@dataclass
class Peer:
    """One configuration of PyTorch, with the outcome of its short trial."""

    flags: list[str]
    libraries: list[str]
    trial: dict[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        return ", ".join([" ".join(self.flags), *self.libraries])

    def run(self, command: Command, watch_memory: bool = False) -> dict[str, Any]:
        env = preloading(self.libraries, threads=2 if "--threads" in self.flags else 1)
        return run_json([sys.executable, *command, *self.flags], env, watch_memory)


@dataclass
class Contest:
    name: str
    example: Example
    span: Span
    long_span: Span
    """For the runs of gopipe alone."""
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
        """Returns the configurations, the fastest first: threads or ranks with each BLAS, then the fastest with another allocator."""

        def tried(peer: Peer) -> Peer:
            peer.trial = peer.run(self.peer_command(True), watch_memory=True)
            return peer

        peers = [tried(Peer([way, "2", *["--bf16"] * bfloat16], blas)) for way in ("--threads", "--ranks") for blas in ([], ["OpenBLAS"])]
        fastest = min(peers, key=self.slowness)
        return sorted([*peers, tried(Peer(fastest.flags, [*fastest.libraries, "tcmalloc"]))], key=self.slowness)

    def slowness(self, peer: Peer) -> float:
        return 1 / self.peer_speed(peer.trial, {"tokens": 1})

    def run(self, rounds: int) -> list[Figure]:
        # Without the instructions, PyTorch's bfloat16 is many times slower than its float32.
        tried = {"float32": self.trials(False)} | ({"bfloat16": self.trials(True)} if peers_have_bfloat16() else {})
        finalists = {precision: ranked[:FINALISTS] for precision, ranked in tried.items()}
        if self.best_of_both:
            finalists = dict.fromkeys(["float32", "bfloat16"], sum(finalists.values(), []))
        files = {precision: self.example.variant(precision, {"train.precision": precision}) for precision in finalists}
        runs: dict[str, list[dict[str, Any]]] = {}
        for _ in range(rounds):
            turn = {"limits": limits(2, memory=True)}
            for precision, peers in finalists.items():
                turn[precision] = train(files[precision], self.span)
                turn |= {str(peer): peer.run(self.peer_command(False)) for peer in peers if str(peer) not in turn}
            for key, ranks, threads in ("2 ranks", 2, 1), ("1 thread", 1, 1), ("2 threads", 1, 2):
                turn[key] = train(files["float32"], self.long_span, ranks, threads)
            for key, outcome in turn.items():
                runs.setdefault(key, []).append(outcome)
        against = [
            figure
            for (precision, peers), target in zip(finalists.items(), self.targets, strict=False)
            for figure in self.against(precision, runs[precision], {str(peer): runs[str(peer)] for peer in peers}, target)
        ]
        return against + self.own_figures(runs) + memory_figures(runs, tried["float32"])

    def against(self, precision: str, ours: list[Any], theirs: dict[str, list[Any]], target: float) -> list[Figure]:
        if abs((parameters := next(iter(theirs.values()))[0]["parameters"]) / ours[0]["parameters"] - 1) > 0.01:
            raise RuntimeError(f"gopipe has {ours[0]['parameters']} parameters and the twin {parameters}: update the twin")
        our_speeds = [run["tokens"] / run["seconds"] for run in ours]
        speeds = {name: [self.peer_speed(peer, run) for peer, run in zip(turns, ours, strict=True)] for name, turns in theirs.items()}
        best, *others = sorted(speeds, key=lambda name: -median(speeds[name]))
        ratio = Figure(f"{precision}: against PyTorch", ratios(our_speeds, speeds[best]), at_least=target)
        if precision == "bfloat16" and our_kernels() not in ("avx512bf16", "amx"):
            ratio.note = "emulated: rounded, then multiplied in float32"
            return [ratio]
        slower = "; ".join(f"{name}: {median(speeds[name]):,.0f}" for name in others)
        ratio.chart = f"Training {self.name}, {precision}: PyTorch"
        return [
            ratio,
            Figure(f"{precision}: gopipe on 2 ranks, target tokens a second", our_speeds, "{:,.0f}"),
            Figure(f"{precision}: PyTorch {best}", speeds[best], "{:,.0f}", note=slower),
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
            Figure("2 ranks against 1 thread", ratios(alone, column("2 ranks", "seconds")), at_least=1.9),
            Figure("2 threads against 1 thread", ratios(alone, column("2 threads", "seconds")), at_least=1.75),
            Figure("computing share on 2 ranks", column("2 ranks", "compute_share"), "{:.1%}", at_least=0.97),
            Figure(
                "heap allocations a steady step, in the whole process on 2 ranks",
                ratios(column("2 ranks", "steady_allocations"), column("2 ranks", "steady_steps")),
                "{:.2f}",
                at_most=0,
            ),
        ]


def memory_figures(runs: dict[str, list[Any]], peers: list[Peer]) -> list[Figure]:
    """Ranks are compared with PyTorch's ranks and threads with its threads, with the leanest of its libraries."""
    figures = []
    for way in "ranks", "threads":
        ours, theirs = runs[f"2 {way}"], min(peer.trial["memory"] for peer in peers if f"--{way}" in peer.flags)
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
        return [shared / "baselines" / "torch_g2p.py", "--steps", 8 if trial else 20]

    def speed(peer: dict[str, Any], _: dict[str, Any]) -> float:
        return peer["tokens_per_second"]

    return Contest("g2p", example, span, Span(5, 150), flops, command, speed, (3, 4), best_of_both=True).run(rounds)


def with_twin(name: str, data: Path, span: Span, long_span: Span, rounds: int) -> list[Figure]:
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

    return Contest(name, example, span, long_span, flops, command, lambda peer, ours: ours["tokens"] / peer["seconds"], (2, 2)).run(rounds)


def translate(shared: Path, rounds: int) -> list[Figure]:
    return with_twin("translate", shared / "data" / "multi30k", Span(2, 8), Span(2, 24), rounds)


def digits(shared: Path, rounds: int) -> list[Figure]:
    return with_twin("digits", shared / "data" / "fsdd", Span(4, 70), Span(4, 600), rounds)
