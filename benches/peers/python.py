"""Time the Python package beside hmmlearn, dtaidistance and Rust, on one core.

From the repository root:

    pip install ./python hmmlearn dtaidistance
    cargo build --release -p birdsong-benches --features hmmlearn-rs --bin fits --bin hmm
    python benches/peers/python.py [fits] [short] [long] [dtw]

Fits have the data and the peer's runs of `fits.py`. The other times are the least of
several calls, and hmmlearn's is that of its faster implementation.
"""

import argparse
import logging
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import fits
import hmmlearn.hmm
import numpy as np
from birdsong import dtw, hmm
from dtaidistance.dtw import distance_matrix_fast
from threadpoolctl import threadpool_limits

FITS = ["gaussian", "gaussian-4", "gaussian-32", "full", "tied", "spherical"]
FITS += ["mixture", "poisson", "categorical", "bernoulli", "surplus"]
# Each method, and the job of the Rust benchmark that does the same.
JOBS = {"score": "forward", "predict": "Viterbi", "predict_proba": "posteriors"}
# States, columns and frames.
LONG = [(2, 1, 1_000_000), (4, 3, 1_000_000), (16, 8, 100_000), (64, 8, 20_000)]
ROUNDS = 3


def least(work: Callable[[], object], runs: int, calls: int = 1) -> float:
    """The least processor time of one call, over all threads."""

    def run() -> float:
        start = time.process_time()
        for _ in range(calls):
            work()
        return (time.process_time() - start) / calls

    return min(run() for _ in range(runs))


def gaussians(library: Any, states: int, columns: int, **arguments: str) -> Any:
    rng, model = np.random.default_rng(0), library.GaussianHMM(states, **arguments)
    model.startprob_ = np.full(states, 1 / states)
    model.transmat_ = 0.8 * np.eye(states) + 0.2 * rng.dirichlet([5] * states, states)
    model.means_ = rng.normal(0, 2, (states, columns))
    model.covars_ = rng.uniform(0.5, 2, (states, columns))
    return model


def time_fits(seed: int) -> None:
    print("| Case | Seconds | hmmlearn's | Our speed | Our gain, nats |")
    for case in FITS:
        with tempfile.TemporaryDirectory() as folder:
            fits.measured(fits.RUST, case, seed, Path(folder) / "frames.csv")
            frames = np.loadtxt(Path(folder) / "frames.csv", delimiter=",")[
                :, 1:
            ].copy()
        kind, states, arguments = fits.HMMLEARN[case]
        model = getattr(hmm, kind.__name__)(states, random_state=0, **arguments)
        seconds = least(partial(fit_anew, case, model, frames), 2)
        ours = fits.Run(seconds, model.score(frames))
        runs: list[fits.Run] = []
        while (
            len(runs) < fits.SEEDS and sum(run.seconds for run in runs) < fits.SECONDS
        ):
            runs.append(fits.hmmlearn_run(case, frames, len(runs)))
        theirs = fits.quickest_good(runs, ours.log_likelihood - fits.NEAR)
        print(f"| {case} | {seconds:.3g} | {fits.against(ours, theirs)} |", flush=True)


def fit_anew(case: str, model: Any, frames: fits.Array) -> None:
    fits.set_structure(case, model)
    model.fit(frames)


def time_short() -> None:
    print("| States, columns | Method | Microseconds | hmmlearn's | Our speed |")
    for states, columns, _ in LONG:
        ours = gaussians(hmm, states, columns)
        frames = ours.sample(50, 0)[0]
        models = [ours] + [
            gaussians(hmmlearn.hmm, states, columns, implementation=name)
            for name in ("log", "scaling")
        ]
        for method in JOBS:
            calls = (partial(getattr(model, method), frames) for model in models)
            own, *others = (1e6 * least(call, 5, 50) for call in calls)
            times = f"{own:.0f} | {min(others):.0f} | {min(others) / own:.1f}"
            print(f"| {states}, {columns} | {method} | {times} |", flush=True)


def time_long() -> None:
    print("| States, columns, frames | Method | Milliseconds | Rust's | Speed kept |")
    for states, columns, count in LONG:
        model = gaussians(hmm, states, columns)
        frames = model.sample(count, 0)[0]
        variances = np.diagonal(model.covars_, axis1=1, axis2=2)
        parts = (model.means_, variances, model.startprob_, model.transmat_, frames)
        numbers = b"".join(part.astype("<f8").tobytes() for part in parts)
        command = [
            str(fits.RUST.with_name("hmm")),
            "dense",
            *map(str, (states, columns, count)),
        ]
        # The two take turns, since the machine's speed drifts.
        ours, rust = dict.fromkeys(JOBS, np.inf), dict.fromkeys(JOBS, np.inf)
        for _ in range(ROUNDS):
            with subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE
            ) as run:
                assert run.stdin and run.stdout
                run.stdin.write(numbers)
                run.stdin.close()
                lines = [run.stdout.readline().decode().split(",") for _ in JOBS]
                # It would go on to time training, and its own peer.
                run.kill()
            seconds = {job: float(own) for _, job, own, _ in lines}
            for method, job in JOBS.items():
                rust[method] = min(rust[method], seconds[job])
                ours[method] = min(
                    ours[method], least(partial(getattr(model, method), frames), 15)
                )
        for method, own in ours.items():
            times = (
                f"{1e3 * own:.2f} | {1e3 * rust[method]:.2f} | {rust[method] / own:.0%}"
            )
            print(f"| {states}, {columns}, {count} | {method} | {times} |", flush=True)


def time_dtw() -> None:
    series = np.random.default_rng(200).normal(size=(500, 200)).cumsum(axis=1)
    found: list[fits.Array] = []
    ours = least(lambda: found.append(dtw.distance_matrix(series)), 3)
    theirs = least(
        lambda: found.append(distance_matrix_fast(series, parallel=False)), 1
    )
    print(f"The matrix of 500 series of 200: {ours:.3g} s, dtaidistance {theirs:.3g} s")
    print(
        f"Our speed {theirs / ours:.1f}; {np.isclose(found[0], found[-1]).mean():.1%} agree"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the Python package.")
    parser.add_argument(
        "parts", nargs="*", help="fits, short, long or dtw; default: all"
    )
    parser.add_argument("--seed", type=int, default=7, help="of the fits' data")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    parts: dict[str, Callable[[], None]] = {
        "fits": partial(time_fits, arguments.seed),
        "short": time_short,
        "long": time_long,
        "dtw": time_dtw,
    }
    with threadpool_limits(1):
        for part in arguments.parts or parts:
            parts[part]()


if __name__ == "__main__":
    main()
