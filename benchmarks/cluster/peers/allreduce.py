"""Prints gloo's time for an all-reduce, with the arguments and the output of allreduce.c."""

import sys
import time

import torch
import torch.distributed as dist


def main(batches: int, *cases: int) -> None:
    torch.set_num_threads(1)
    dist.init_process_group("gloo")
    for size, calls in zip(cases[::2], cases[1::2], strict=True):
        values = torch.zeros(size // 4)
        calls = min(calls, 20)
        for _ in range(batches):
            dist.barrier()
            start = time.perf_counter()
            for _ in range(calls):
                dist.all_reduce(values)
            if dist.get_rank() == 0:
                print("time", size, (time.perf_counter() - start) / calls * 1e6)
    dist.destroy_process_group()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
