"""Compare birdsong-hmm with hmmlearn, hmmlearn-rs and scikit-learn, on one core.

From the repository root:

    cargo build --release -p birdsong-benches --bin hmm --features hmmlearn-rs
    python benches/peers/hmm.py dense csdm gmm long

Every library gets the same model and frames. The script fails if a result differs
from the reference by more than a relative 1e-9.
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from hmmlearn import _hmmc
from hmmlearn.hmm import GaussianHMM
from numpy.typing import ArrayLike, NDArray
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

Array = NDArray[np.float64]

RUST = Path(__file__).resolve().parents[2] / "target" / "release" / "hmm"


@dataclass(frozen=True)
class Timing:
    library: str
    job: str
    seconds: float
    value: float


def rust(arguments: str, *arrays: ArrayLike) -> list[Timing]:
    data = b"".join(np.asarray(array, "<f8").tobytes() for array in arrays)
    output = subprocess.check_output([str(RUST), *arguments.split()], input=data)
    rows = [line.split(",") for line in output.decode().splitlines()]
    return [Timing(row[0], row[1], float(row[2]), float(row[3])) for row in rows]


def timed(library: str, job: str, runs: int, work: Callable[[], float]) -> Timing:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        value = work()
        times.append(time.perf_counter() - start)
    return Timing(library, job, min(times), float(value))


def report(title: str, timings: list[Timing], truths: dict[str, float]) -> None:
    """Print each job's times, and hold our results to the reference values."""
    for job, truth in truths.items():
        rows = [timing for timing in timings if timing.job == job]
        peers = [row for row in rows if not row.library.startswith("birdsong")]
        best = min(peer.seconds for peer in peers)
        print(f"{title}, {job}")
        for row in rows:
            line = f"  {row.library:20} {row.seconds * 1e3:9.2f} ms"
            if row in peers:
                print(line, flush=True)
                continue
            error = abs(row.value / truth - 1)
            print(f"{line}  {best / row.seconds:.1f}x the best peer, error {error:.0e}")
            if not error <= 1e-9:
                sys.exit(f"{row.value} is not the reference value, {truth}")


@dataclass(frozen=True)
class Model:
    initial: Array
    transitions: Array
    means: Array
    variances: Array

    def hmmlearn(self, mode: str) -> GaussianHMM:
        model = GaussianHMM(
            len(self.initial), "diag", init_params="", n_iter=1, implementation=mode
        )
        model.n_features = self.means.shape[1]
        model.startprob_, model.transmat_ = self.initial, self.transitions
        model.means_, model.covars_ = self.means, self.variances
        return model

    def forward(self, mode: str, frames: Array) -> float:
        return float(self.hmmlearn(mode).score(frames))

    def viterbi(self, mode: str, frames: Array) -> float:
        return float(self.hmmlearn(mode).decode(frames)[0])

    def em_step(self, mode: str, frames: Array) -> float:
        return float(np.linalg.norm(self.hmmlearn(mode).fit(frames).means_))


def draw(means: Array, variances: Array, path: NDArray[np.int64]) -> Array:
    return np.random.default_rng(1).normal(means[path], np.sqrt(variances[path]))


def dense() -> None:
    for states, length in ((8, 100_000), (64, 20_000)):
        random = np.random.default_rng(0)
        model = Model(
            np.full(states, 1 / states),
            0.8 * np.eye(states) + 0.2 * random.dirichlet(np.ones(states), states),
            random.normal(size=(states, 13)),
            random.uniform(0.5, 2, (states, 13)),
        )
        path = random.integers(states, size=length // 5).repeat(5)
        gaussians = model.means, model.variances
        frames = draw(*gaussians, path)
        arcs = model.initial, model.transitions
        timings = rust(f"dense {states} 13", *gaussians, *arcs, frames)
        jobs = {
            "forward": model.forward,
            "Viterbi": model.viterbi,
            "EM step": model.em_step,
        }
        for mode, runs in (("log", 1), ("scaling", 3)):
            timings += [
                timed(f"hmmlearn {mode}", job, runs, partial(work, mode, frames))
                for job, work in jobs.items()
            ]
        truths = {t.job: t.value for t in timings if t.library == "hmmlearn log"}
        report(f"{states} dense states, {length} frames", timings, truths)


def csdm() -> None:
    segments, each, length = 8, 40, 4000
    states, stay = segments * each, 1 - segments * each / length
    random = np.random.default_rng(0)
    means, variances = random.normal(size=(segments, 2)), np.ones((segments, 2))
    frames = draw(means, variances, np.arange(segments).repeat(length // segments))
    duration = [length / segments, each]
    timings = rust(f"csdm {segments} 2", means, variances, duration, frames)

    chain = stay * np.eye(states) + (1 - stay) * np.eye(states, k=1)
    closed = chain.copy()
    closed[-1, -1] = 1
    gaussians = means.repeat(each, 0), variances.repeat(each, 0)
    model = Model(np.eye(states)[0], closed, *gaussians)
    work = partial(model.forward, "scaling", frames)
    timings.append(timed("hmmlearn scaling", "forward", 3, work))
    # hmmlearn's models have no exit, so take the last state from its log lattice.
    scores = model.hmmlearn("log")._compute_log_likelihood(frames)
    lattice = _hmmc.forward_log(model.initial, chain, scores)[1]
    truth = lattice[-1, -1] + np.log(1 - stay)
    report(f"CSDM, {states} states, {length} frames", timings, {"forward": truth})


def gmm() -> None:
    components, dimensions, length = 512, 40, 30_000
    random = np.random.default_rng(0)
    weights = np.full(components, 1 / components)
    means = random.normal(scale=0.5, size=(components, dimensions))
    variances = random.uniform(0.5, 2, (components, dimensions))
    frames = draw(means, variances, random.integers(components, size=length))
    timings = rust(f"gmm {components} {dimensions}", means, variances, weights, frames)

    def restored() -> GaussianMixture:
        peer = GaussianMixture(components, covariance_type="diag")
        peer.weights_, peer.means_, peer.covariances_ = weights, means, variances
        peer.precisions_cholesky_ = variances**-0.5
        return peer

    def em_step() -> float:
        # `fit` would add an initialisation and a final E step.
        peer = restored()
        peer._m_step(frames, peer._e_step(frames)[1])
        return float(np.linalg.norm(peer.means_))

    peers = [
        timed("scikit-learn", "score", 3, lambda: restored().score(frames) * length),
        timed("scikit-learn", "EM step", 3, em_step),
    ]
    title = f"GMM, {components} components, {length} frames"
    report(title, timings + peers, {peer.job: peer.value for peer in peers})


def long() -> None:
    (step,) = rust("long")
    print("500 sparse states, a million frames, EM step")
    print(f"  {step.seconds:.1f} s, peak memory {step.value:.0f} MiB")


def main() -> None:
    comparisons = {"dense": dense, "csdm": csdm, "gmm": gmm, "long": long}
    parser = argparse.ArgumentParser(description="Compare birdsong-hmm with its peers.")
    parser.add_argument("comparisons", nargs="+", choices=comparisons)
    with threadpool_limits(1):
        for name in parser.parse_args().comparisons:
            comparisons[name]()


if __name__ == "__main__":
    main()
