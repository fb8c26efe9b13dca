"""Times gopipe in turn with its peers on two cores, and prints each figure's median and range. Use an idle Linux machine."""

import argparse
import os
import re
import sys
import time
from pathlib import Path

from benchmarks.suite import chart, decoding, growth, kernels, quality, training
from benchmarks.suite.libraries import instruction_settings, our_kernels
from benchmarks.suite.process import ROOT, WORK
from benchmarks.suite.results import Results

ROWS = {
    "machine": kernels.machine,
    "g2p": training.g2p,
    "translate": training.translate,
    "digits": training.digits,
    "decode": decoding.decode,
    "gemm": kernels.gemm,
    "growth": growth.growth,
    "accuracy": quality.accuracy,
}
BY_REQUEST, NEED_SHARED = {"accuracy"}, {"g2p", "translate", "digits"}


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("make bench BENCH='...'", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)}; by default all but {', '.join(BY_REQUEST)}")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared", help="the folder of the baselines and data sets")
    parser.add_argument("--results", type=Path, default=WORK / "results.json", help="keeps the latest figures of each row")
    parser.add_argument("--chart", type=Path, default=ROOT / "docs" / "benchmarks.svg", help="is drawn from all the results")
    args = parser.parse_args()
    args.rows = args.rows or [row for row in ROWS if row not in BY_REQUEST]
    if unknown := set(args.rows) - set(ROWS):
        parser.error(f"there is no row {', '.join(unknown)}: choose from {', '.join(ROWS)}")
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    if (needy := NEED_SHARED & set(args.rows)) and not (args.shared / "data").is_dir():
        parser.error(f"{args.shared} has no data for {', '.join(sorted(needy))}: give --shared, or choose other rows")
    return args


def main() -> int:
    args = arguments()
    cores = sorted(os.sched_getaffinity(0))[:2]
    if len(cores) < 2:
        sys.exit("the benchmarks need two cores, and this process may use one")
    os.sched_setaffinity(0, cores)
    os.environ.update(instruction_settings())
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    caption = f"Two cores of {model[1] if model else 'an unnamed processor'}, {our_kernels()} kernels; matrix products on one"
    print(caption)
    results, failed = Results(args.results), []
    for row in args.rows:
        began = time.perf_counter()
        try:
            figures = ROWS[row](args.shared.resolve(), args.rounds)
        except RuntimeError as error:
            print(f"{row}: {error}", file=sys.stderr)
            failed.append(row)
            continue
        print(f"{row} ({time.perf_counter() - began:.0f} s)", *figures, sep="\n", flush=True)
        results.replace(row, figures)
    if bars := [figure for row in ROWS for figure in results.rows.get(row, []) if figure.chart]:
        args.chart.write_text(chart.draw(bars, caption))
        print(f"wrote {args.results} and {args.chart}")
    if failed:
        print(f"failed, so that any earlier figures stay: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


sys.exit(main())
