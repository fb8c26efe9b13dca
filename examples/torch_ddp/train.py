"""Trains a bigram model of phones with PyTorch DDP, on one epoch of batches from `gopipe stream`.

usage: torchrun --nproc-per-node 2 train.py g2p/pipeline.yaml [flags of gopipe stream]
"""

import itertools
import os
import subprocess
import sys

import pyarrow as pa
import torch
import torch.distributed as dist


def bigrams(batch: pa.RecordBatch) -> torch.Tensor:
    padded = torch.tensor(batch["phones"].values.to_numpy()).view(len(batch), -1)
    lengths = torch.tensor(batch["phones_lengths"].to_numpy())
    real = torch.arange(padded.shape[1])[1:] < lengths[:, None]
    return torch.stack([padded[:, :-1][real], padded[:, 1:][real]], 1).long()


rank, ranks = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
dist.init_process_group("gloo", os.environ.get("INIT_METHOD", "env://"), rank=rank, world_size=ranks)
command = ["gopipe", "stream", *sys.argv[1:], f"--rank={rank}", f"--ranks={ranks}"]
with subprocess.Popen(command, stdout=subprocess.PIPE) as gopipe:
    stream = pa.ipc.open_stream(gopipe.stdout)
    classes = int(stream.schema.field("phones").metadata[b"classes"])
    torch.manual_seed(0)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Embedding(classes, classes))
    optimizer = torch.optim.SGD(model.parameters(), lr=50)
    shares = itertools.groupby(stream, key=lambda batch: batch["step"][0].as_py())
    for step in itertools.count(1):
        # A rank that has run out of batches still takes part in the step, and adds zero.
        _, batches = next(shares, (None, ()))
        pairs = torch.cat([torch.empty(0, 2, dtype=torch.long), *map(bigrams, batches)])
        loss = torch.nn.functional.cross_entropy(model(pairs[:, 0]), pairs[:, 1], reduction="sum")
        totals = torch.tensor([loss.item(), len(pairs)])
        dist.all_reduce(totals)
        if totals[1] == 0:
            break
        # DDP averages over ranks, but the mean is over the step's tokens.
        torch.autograd.backward(loss * ranks / totals[1])
        optimizer.step()
        optimizer.zero_grad()
        if rank == 0:
            print(f"step {step} tokens {totals[1]:.0f} loss {totals[0] / totals[1]:.6f}")
dist.destroy_process_group()
sys.exit(gopipe.returncode)
