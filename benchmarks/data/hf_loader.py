"""Pads one shuffled epoch of a file in RETURNN's layout with HF datasets, and prints the seconds.

usage: python hf_loader.py FILE BATCH_SIZE        imports and the conversion to Arrow are not timed
"""

import sys
import tempfile
import time

import datasets
import h5py
import numpy as np
import pyarrow as pa


def convert(path: str, folder: str) -> None:
    with h5py.File(path) as f:
        fields = [f["inputs"], *(f["targets/data"][key] for key in sorted(f["targets/data"]))]
        offsets = np.pad(f["seqLengths"][...].cumsum(0), ((1, 0), (0, 0))).astype("int32")
        columns = {f"field{i}": pa.ListArray.from_arrays(offsets[:, i].copy(), values[...]) for i, values in enumerate(fields)}
    datasets.Dataset(pa.table(columns)).save_to_disk(folder)


def pad(column: pa.ChunkedArray) -> np.ndarray:
    lists = column.combine_chunks()
    lengths = lists.value_lengths().to_numpy()
    padded = np.zeros((len(lengths), lengths.max()), "int32")
    padded[np.arange(lengths.max()) < lengths[:, None]] = lists.flatten().to_numpy()
    return padded


def read(folder: str, batch_size: int) -> float:
    began = time.perf_counter()
    for batch in datasets.load_from_disk(folder).shuffle(seed=1, keep_in_memory=True).with_format("arrow").iter(batch_size):
        for column in batch.columns:
            pad(column)
    return time.perf_counter() - began


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as saved:
        convert(sys.argv[1], saved)
        print(read(saved, int(sys.argv[2])))
