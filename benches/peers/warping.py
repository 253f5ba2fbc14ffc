"""Time DTW on two sequences of 2000 numbers beside dtaidistance, on one core.

From the repository root:

    cargo build --release -p birdsong-benches --bin warping && python benches/peers/warping.py
"""

import math
import subprocess
import sys
import timeit
from functools import partial
from pathlib import Path

import numpy as np
from dtaidistance import dtw

LENGTH = 2000
RUNS = 30
OURS = Path(__file__).resolve().parents[2] / "target" / "release" / "warping"


def main() -> None:
    first, second = np.random.default_rng(0).normal(size=(2, LENGTH)).cumsum(axis=1)
    lines = "".join(" ".join(map(str, row)) + "\n" for row in (first, second))
    output = subprocess.check_output([OURS], input=lines, text=True)
    distance, ours = map(float, output.split())
    print(f"birdsong: {ours * 1e3:.2f} ms")

    for pruning in (False, True):
        peer = partial(dtw.distance_fast, first, second, use_pruning=pruning)
        if not math.isclose(peer(), distance, rel_tol=1e-12):
            sys.exit(f"the distances differ: {distance} and {peer()}")
        theirs = min(timeit.repeat(peer, number=1, repeat=RUNS))
        print(
            f"dtaidistance, use_pruning={pruning}: {theirs * 1e3:.2f} ms,"
            f" ratio {theirs / ours:.1f}"
        )


if __name__ == "__main__":
    main()
