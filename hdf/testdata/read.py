"""Prints a file in RETURNN's layout as JSON lines, and insists on all that RETURNN needs of it.

usage: python read.py FILE        needs h5py and hdf5plugin
"""

import json
import sys

import h5py
from make import plain


def main(path: str) -> None:
    with h5py.File(path) as f:
        targets, sizes = f["targets/data"], f["targets/size"].attrs
        assert set(sizes) == set(targets) >= set(f["targets/labels"])
        for key, values in targets.items():
            dimension, axes = sizes[key]
            assert axes == values.ndim and (dimension == values.shape[-1] if axes > 1 else dimension >= 1), key
        assert "inputs" not in f or f.attrs["inputPattSize"] > 0
        fields = ({"data": f["inputs"]} if "inputs" in f else {}) | {key: targets[key] for key in sorted(targets)}
        lengths = f["seqLengths"][...]
        for tag, ends, steps in zip(f["seqTags"][...], lengths.cumsum(0), lengths, strict=True):
            row = {key: plain(fields[key][...][end - n : end]) for key, end, n in zip(fields, ends, steps, strict=True)}
            print(json.dumps({"tag": tag.decode(), "fields": row}))


if __name__ == "__main__":
    main(sys.argv[1])
