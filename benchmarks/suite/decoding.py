"""Decodes g2p's dev words in turn with gopipe and with a batched, cached PyTorch decoder."""

from pathlib import Path

from benchmarks.decode.compare import flags, measure
from benchmarks.suite.example import half_trained_g2p
from benchmarks.suite.results import Figure, ratios


def decode(_: Path, rounds: int) -> list[Figure]:
    figures = []
    for beam, name in (1, "greedy"), (5, "beam of 5"):
        found = measure(half_trained_g2p().folder / "pipeline.yaml", beam, rounds, preload=True)
        figures += [
            Figure(
                f"{name}: against PyTorch",
                ratios(found.pytorch, found.gopipe),
                at_least=5,
                chart=f"Decoding g2p, {name}: PyTorch",
                note=f"{found.agreement:.1%} of the outputs agree; PyTorch {' '.join(flags(found.pytorch_setting))}",
            ),
            Figure(
                f"{name}: gopipe, words a second",
                [found.examples / seconds for seconds in found.gopipe],
                "{:,.0f}",
                note=" ".join(flags(found.gopipe_setting)),
            ),
        ]
    return figures
