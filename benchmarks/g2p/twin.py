"""Scores a checkpoint of the g2p example in PyTorch, and compares that with gopipe's own dev loss.

usage: twin.py DIR [OUTPUT]      DIR is from `gopipe init g2p`; OUTPUT defaults to DIR/run

The twin is built from PyTorch's own Transformer layers on padded batches, so it shares nothing with
gopipe but the weights. The exit status is 1 if the losses differ by more than 1e-4.
"""

import json
import sys
from pathlib import Path

import pyarrow as pa
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

HEADS, SMOOTHING, TOLERANCE, BATCH = 4, 0.1, 1e-4, 250


def layer_state(weights: dict[str, Tensor], prefix: str, decoder: bool) -> dict[str, Tensor]:
    """Renames one of gopipe's layers to PyTorch's names."""
    parts = ["self", "cross", "feed"] if decoder else ["self", "feed"]
    sources = {f"norm{i + 1}.": [f"{part}.norm"] for i, part in enumerate(parts)}
    sources |= {"self_attn.in_proj_": ["self.qkv"], "self_attn.out_proj.": ["self.out"], "linear1.": ["feed.in"], "linear2.": ["feed.out"]}
    if decoder:
        sources |= {"multihead_attn.in_proj_": ["cross.q", "cross.kv"], "multihead_attn.out_proj.": ["cross.out"]}
    return {
        theirs + kind: torch.cat([weights[f"{prefix}.{name}.{kind}"] for name in ours])
        for theirs, ours in sources.items()
        for kind in ("weight", "bias")
    }


def load_layers(weights: dict[str, Tensor], stack: str) -> list[nn.Module]:
    layers: list[nn.Module] = []
    while (widening := weights.get(f"{stack}.{len(layers)}.feed.in.weight")) is not None:
        hidden, width = widening.shape
        kind = nn.TransformerDecoderLayer if stack == "decoder" else nn.TransformerEncoderLayer
        layer = kind(width, HEADS, hidden, batch_first=True, norm_first=True)
        layer.load_state_dict(layer_state(weights, f"{stack}.{len(layers)}", stack == "decoder"))
        layers.append(layer.eval())
    return layers


class Twin:
    def __init__(self, weights: dict[str, Tensor]) -> None:
        self.weights, self.encoder, self.decoder = weights, load_layers(weights, "encoder"), load_layers(weights, "decoder")

    def embed(self, node: str, ids: Tensor) -> Tensor:
        table = self.weights[node + ".weight"]
        angle = torch.outer(torch.arange(ids.shape[1]).double(), 1e4 ** -(torch.arange(0, table.shape[1], 2).double() / table.shape[1]))
        return table[ids.clamp(min=0)] + torch.view_as_real(torch.polar(torch.ones_like(angle), angle)).flip(-1).flatten(1).float()

    def norm(self, node: str, x: Tensor) -> Tensor:
        return F.layer_norm(x, x.shape[-1:], self.weights[node + ".norm.weight"], self.weights[node + ".norm.bias"])

    def loss_sum(self, words: Tensor, phones: Tensor) -> float:
        """Takes ids padded with -1; phones run from <bos> to <eos>."""
        memory, x = self.embed("letters", words), self.embed("history", phones[:, :-1])
        for layer in self.encoder:
            memory = layer(memory, src_key_padding_mask=words < 0)
        memory, future = self.norm("encoder", memory), torch.ones(x.shape[1], x.shape[1], dtype=torch.bool).triu(1)
        for layer in self.decoder:
            x = layer(x, memory, tgt_mask=future, memory_key_padding_mask=words < 0)
        logits = F.linear(self.norm("decoder", x), self.weights["logits.weight"], self.weights["logits.bias"])
        return F.cross_entropy(logits.mT, phones[:, 1:], ignore_index=-1, label_smoothing=SMOOTHING, reduction="sum").item()


def encode(labels: list[str], sequences: list[list[str]]) -> Tensor:
    ids = {label: i for i, label in enumerate(labels)}
    return pad_sequence([torch.tensor([ids[symbol] for symbol in s]) for s in sequences], batch_first=True, padding_value=-1)


@torch.no_grad()
def dev_loss(data: Path, checkpoint: Path) -> float:
    twin, vocabs = Twin(load_file(checkpoint / "model.safetensors")), json.loads((checkpoint / "vocabs.json").read_text())
    rows, total, count = pa.ipc.open_file(data).read_all().to_pylist(), 0.0, 0
    for first in range(0, len(rows), BATCH):
        batch = rows[first : first + BATCH]
        words = encode(vocabs["word"]["labels"], [list(row["word"]) for row in batch])
        phones = encode(vocabs["phones"]["labels"], [["<bos>", *row["phones"].split(), "<eos>"] for row in batch])
        total, count = total + twin.loss_sum(words, phones), count + int((phones[:, 1:] >= 0).sum())
    return total / count


def main(example: Path, output: Path) -> int:
    records = [json.loads(line) for line in (output / "metrics.jsonl").read_text().splitlines()]
    ours = [record for record in records if record["kind"] == "eval"][-1]
    theirs = dev_loss(example / "dev.arrow", output / "checkpoints" / f"step-{ours['step']:08d}")
    difference = abs(theirs - ours["loss"])
    print(json.dumps({"step": ours["step"], "gopipe": ours["loss"], "pytorch": theirs, "difference": difference}))
    return 0 if difference <= TOLERANCE else 1


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2]) if len(sys.argv) == 3 else Path(sys.argv[1]) / "run"))
