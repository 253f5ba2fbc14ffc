"""Compare birdsong-hmm with dynamax, hmmlearn, hmmlearn-rs and scikit-learn, on one core.

From the repository root:

    cargo build --release -p birdsong-benches --bin hmm --features hmmlearn-rs
    python benches/peers/hmm.py dense covariates censored csdm gmm long

Every library gets the same model and frames. The script fails if a result differs
from the reference by more than a relative 1e-9.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

# JAX sizes its pools of threads by the cores that the process may use when it loads.
os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

import jax
import jax.numpy as jnp
import numpy as np
from dynamax.hidden_markov_model import hmm_filter, hmm_posterior_mode, hmm_smoother
from hmmlearn import _hmmc
from hmmlearn.hmm import GaussianHMM
from numpy.typing import ArrayLike, NDArray
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

Array = NDArray[np.float64]

RUST = Path(__file__).resolve().parents[2] / "target" / "release" / "hmm"
# States, dimensions, sequences, and the frames in each.
DENSE = [
    (2, 1, 1, 200_000),
    (3, 2, 2000, 50),
    (4, 2, 1, 100_000),
    (8, 13, 1, 100_000),
    (16, 13, 1, 50_000),
    (64, 13, 1, 20_000),
    (512, 13, 1, 1000),
    (512, 13, 16, 50),
]
# States, dimensions and frames.
COVARIATES = [(2, 1, 50_000), (3, 2, 50_000), (8, 13, 20_000), (64, 13, 2000)]
# A peer runs until it has had this much processor time, or this many runs.
SECONDS, RUNS = 0.4, 15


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


def timed(library: str, job: str, work: Callable[[], float]) -> Timing:
    times: list[float] = []
    while sum(times) < SECONDS and len(times) < RUNS:
        start = time.process_time()
        value = work()
        times.append(time.process_time() - start)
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

    def forward(self, mode: str, sequences: Array) -> float:
        return float(self.hmmlearn(mode).score(*joined(sequences)))

    def viterbi(self, mode: str, sequences: Array) -> float:
        return float(self.hmmlearn(mode).decode(*joined(sequences))[0])

    def posteriors(self, mode: str, sequences: Array) -> float:
        found = self.hmmlearn(mode).predict_proba(*joined(sequences))
        return middle(found.reshape(*sequences.shape[:2], -1))

    def em_step(self, mode: str, sequences: Array) -> float:
        trained = self.hmmlearn(mode).fit(*joined(sequences))
        return float(np.linalg.norm(trained.means_))


def joined(sequences: Array) -> tuple[Array, list[int]]:
    count, length, dimensions = sequences.shape
    return sequences.reshape(-1, dimensions), [length] * count


def middle(posteriors: Array) -> float:
    """The highest posterior at each sequence's middle frame, summed."""
    return float(posteriors[:, posteriors.shape[1] // 2].max(axis=1).sum())


def scores(model: Model, frames: jax.Array) -> jax.Array:
    """By matrix products, which is the faster form in JAX."""
    means, precisions = model.means, 1 / model.variances
    constants = (np.log(2 * np.pi / precisions) + means**2 * precisions).sum(axis=1)
    return frames @ (means * precisions).T - (frames**2 @ precisions.T + constants) / 2


def dynamax(
    model: Model, sequences: Array, transitions: Callable[[jax.Array], jax.Array]
) -> tuple[list[Timing], dict[str, Array]]:
    """Times and results of compiled code, batched if there are several sequences."""
    jobs: dict[str, Callable[..., jax.Array]] = {
        "forward": lambda *arguments: hmm_filter(*arguments).marginal_loglik,
        "Viterbi": hmm_posterior_mode,
        "posteriors": lambda *arguments: hmm_smoother(*arguments).smoothed_probs,
    }

    def measure(job: str) -> tuple[Timing, Array]:
        def infer(frames: jax.Array) -> jax.Array:
            emitted = scores(model, frames[:, : model.means.shape[1]])
            return jobs[job](jnp.asarray(model.initial), transitions(frames), emitted)

        is_batch = len(sequences) > 1
        compiled = jax.jit(jax.vmap(infer) if is_batch else infer)
        frames = jnp.asarray(sequences if is_batch else sequences[0])
        result = np.asarray(compiled(frames))
        timing = timed(
            "dynamax", job, lambda: compiled(frames).block_until_ready().size
        )
        return timing, result

    measured = {job: measure(job) for job in jobs}
    timings = [timing for timing, _ in measured.values()]
    return timings, {job: result for job, (_, result) in measured.items()}


def draw(means: Array, variances: Array, path: NDArray[np.int64]) -> Array:
    return np.random.default_rng(1).normal(means[path], np.sqrt(variances[path]))


def sticky(states: int, dimensions: int, length: int) -> tuple[Model, Array]:
    """A random model, and frames that stay five at a time in one state."""
    random = np.random.default_rng(0)
    model = Model(
        np.full(states, 1 / states),
        0.8 * np.eye(states) + 0.2 * random.dirichlet(np.ones(states), states),
        random.normal(size=(states, dimensions)),
        random.uniform(0.5, 2, (states, dimensions)),
    )
    path = random.integers(states, size=length // 5).repeat(5)
    return model, draw(model.means, model.variances, path)


def dense_model(states: int, dimensions: int, count: int, length: int) -> None:
    model, frames = sticky(states, dimensions, count * length)
    sequences = frames.reshape(count, length, dimensions)
    parameters = model.means, model.variances, model.initial, model.transitions
    timings = rust(f"dense {states} {dimensions} {length}", *parameters, frames)
    timings += dynamax(model, sequences, lambda _: jnp.asarray(model.transitions))[0]
    jobs = {
        "forward": model.forward,
        "Viterbi": model.viterbi,
        "posteriors": model.posteriors,
        "EM step": model.em_step,
    }
    timings += [
        timed("hmmlearn", job, partial(work, "scaling", sequences))
        for job, work in jobs.items()
    ]
    truths = {t.job: t.value for t in timings if t.library == "hmmlearn"}
    truths["forward"] = model.forward("log", sequences)
    report(f"{states} dense states, {count} x {length} frames", timings, truths)


def dense() -> None:
    for shape in DENSE:
        dense_model(*shape)


def covariate_model(states: int, dimensions: int, length: int) -> None:
    model, frames = sticky(states, dimensions, length)
    random = np.random.default_rng(2)
    covariate = random.normal(size=length)
    coefficients = random.normal([-2, 0], 0.5, (states, states, 2))
    coefficients[np.diag_indices(states)] = 0
    sequence = np.column_stack([frames, covariate])

    def transitions(frames: jax.Array) -> jax.Array:
        # dynamax numbers a transition by the frame that it leaves.
        entered = jnp.roll(frames[:, -1], -1)[:, None, None]
        return jax.nn.softmax(coefficients[..., 0] + coefficients[..., 1] * entered)

    parameters = model.means, model.variances, coefficients
    timings = rust(f"covariates {states} {dimensions}", *parameters, sequence)
    peers, results = dynamax(model, sequence[None], transitions)
    path, times = results["Viterbi"].astype(int), np.arange(length)
    arcs = np.asarray(transitions(jnp.asarray(sequence)))[
        times[:-1], path[:-1], path[1:]
    ]
    emitted = np.asarray(scores(model, jnp.asarray(frames)))[times, path]
    truths = {
        "forward": float(results["forward"]),
        "Viterbi": np.log(arcs).sum() + emitted.sum() - np.log(states),
        "posteriors": middle(results["posteriors"][None]),
    }
    report(
        f"{states} states with a covariate, {length} frames", timings + peers, truths
    )


def covariates() -> None:
    for shape in COVARIATES:
        covariate_model(*shape)


def censored() -> None:
    rates, length = np.array([10, 30, 60]), 2000
    visited = np.arange(length) % len(rates)
    path = visited.repeat(1 + np.random.default_rng(0).poisson(rates[visited]))[:length]
    means, variances = np.array([[0.0], [1.5], [3.0]]), np.ones((len(rates), 1))
    frames = draw(means, variances, path)
    timings = rust(f"censored {len(rates)} 1", means, variances, rates, frames)
    truths = {t.job: t.value for t in timings if t.library == "textbook"}
    report(f"Censored HSMM, {len(rates)} segments, {length} frames", timings, truths)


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
    work = partial(model.forward, "scaling", frames[None])
    timings.append(timed("hmmlearn", "forward", work))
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
        timed("scikit-learn", "score", lambda: restored().score(frames) * length),
        timed("scikit-learn", "EM step", em_step),
    ]
    title = f"GMM, {components} components, {length} frames"
    report(title, timings + peers, {peer.job: peer.value for peer in peers})


def long() -> None:
    (step,) = rust("long")
    print("500 sparse states, a million frames, EM step")
    print(f"  {step.seconds:.1f} s, peak memory {step.value:.0f} MiB")


def main() -> None:
    comparisons = {
        job.__name__: job for job in (dense, covariates, censored, csdm, gmm, long)
    }
    parser = argparse.ArgumentParser(description="Compare birdsong-hmm with its peers.")
    parser.add_argument("comparisons", nargs="+", choices=comparisons)
    jax.config.update("jax_enable_x64", True)
    with threadpool_limits(1):
        for name in parser.parse_args().comparisons:
            comparisons[name]()


if __name__ == "__main__":
    main()
