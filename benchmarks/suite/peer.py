"""Trains an example's PyTorch twin on gopipe's own batches, and prints as JSON how long the steps after a warm-up took.

The twin is benchmarks/EXAMPLE/twin.py: its `build(classes)` returns a module that maps a padded batch to its loss.
Ranks are gloo processes on loopback. The batches are tensors before the clock starts.
"""

import argparse
import contextlib
import importlib
import itertools
import json
import os
import tempfile
import time
from pathlib import Path

import pyarrow as pa
import torch
import torch.distributed as dist
from torch import Tensor, nn

from benchmarks.suite.example import classes_of, steps_in


def tensors(batch: pa.RecordBatch) -> dict[str, Tensor]:
    result = {}
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        shape = [len(column)]
        while hasattr(column, "values"):
            shape.append(len(column.values) // len(column))
            column = column.values
        if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            values = torch.tensor(column.to_numpy()).view(shape)
            result[name] = values.float() if values.is_floating_point() else values.long()
    return result


def train(rank: int, args: argparse.Namespace, store: str) -> None:
    torch.set_num_threads(args.threads)
    torch.set_flush_denormal(True)
    steps = list(itertools.islice(steps_in(args.streams), args.warm_up + args.steps))
    model = importlib.import_module(f"benchmarks.{args.example}.twin").build(classes_of(steps[0][0].schema))
    # DDP needs every rank in every step, so a rank without a batch repeats one while it would only wait.
    shares = [[tensors(batch) for batch in step[rank :: args.ranks] or step[:1]] for step in steps]
    if args.ranks > 1:
        dist.init_process_group("gloo", init_method="file://" + store, rank=rank, world_size=args.ranks)
        model = nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True, broadcast_buffers=False)
    parameters = list(model.parameters())
    optimizer = torch.optim.AdamW(parameters, 1e-4, betas=(0.9, 0.98), fused=True)
    # oneDNN compiles a bfloat16 kernel for each new shape, which a long run would have met before.
    untimed = shares if args.bf16 else shares[: args.warm_up]
    for step, share in enumerate(untimed + shares[args.warm_up :]):
        if step == len(untimed):
            began = time.perf_counter()
        for batch in share:
            with model.no_sync() if args.ranks > 1 and batch is not share[-1] else contextlib.nullcontext():
                with torch.autocast("cpu", torch.bfloat16, enabled=args.bf16):
                    loss = model(batch)
                loss.backward()
        nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)
        optimizer.step()
        optimizer.zero_grad()
    seconds = time.perf_counter() - began
    if not loss.isfinite():
        raise RuntimeError(f"the twin's loss is {loss}")
    if rank == 0:
        print(json.dumps({"seconds": seconds, "parameters": sum(p.numel() for p in parameters)}), flush=True)
    if args.ranks > 1:
        dist.destroy_process_group()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("example")
    parser.add_argument("streams", type=Path, nargs="+", help="what `gopipe stream` wrote for each epoch")
    for flag, default in ("--threads", 1), ("--ranks", 1), ("--warm-up", 2), ("--steps", 10):
        parser.add_argument(flag, type=int, default=default)
    parser.add_argument("--bf16", action="store_true")
    options = parser.parse_args()
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    if options.bf16:
        os.environ.update(ONEDNN_PRIMITIVE_CACHE_CAPACITY="65536", LRU_CACHE_CAPACITY="65536")
    with tempfile.TemporaryDirectory() as folder:
        if options.ranks == 1:
            train(0, options, "")
        else:
            torch.multiprocessing.start_processes(train, (options, folder + "/store"), options.ranks, start_method="fork")
