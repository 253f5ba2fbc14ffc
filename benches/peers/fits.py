"""Time a whole fit for every emission family and kind of duration, on one core.

From the repository root:

    cargo build --release -p birdsong-benches --bin fits
    python benches/peers/fits.py [CASE...] [--seed N] [--before BINARY]

Ours is a default `fit` from emissions that are all alike. A peer's time is that of its
quickest single run that ends within a nat of ours, or else of its best run. hmmlearn
starts as it does by default, on several seeds. The R package mhsmm, which is used if
`Rscript` is on the path, starts from the clusters of the data. dynamax, which is timed on
`gaussian-4`, starts from k-means and stops at its first good step; its compilation is not
counted. `--before` names another build of `fits`, to compare two versions.
"""

import argparse
import importlib
import logging
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from hmmlearn import hmm
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

Array = NDArray[np.float64]

HERE = Path(__file__).resolve().parent
RUST = HERE.parents[1] / "target" / "release" / "fits"
# A peer runs on this many seeds, unless it has had this many seconds.
SEEDS, SECONDS, MAX_STEPS = 5, 12.0, 400
# A run is good if it ends within so many nats of ours.
NEAR = 1.0

# For each case: hmmlearn's class, its states, and its further arguments.
HMMLEARN: dict[str, tuple[Callable[..., Any], int, dict[str, Any]]] = {
    "gaussian": (hmm.GaussianHMM, 2, {}),
    "gaussian-4": (hmm.GaussianHMM, 4, {}),
    "gaussian-32": (hmm.GaussianHMM, 32, {}),
    "crowded-32": (hmm.GaussianHMM, 32, {}),
    "levels-32": (hmm.GaussianHMM, 32, {}),
    "poisson": (hmm.PoissonHMM, 3, {}),
    "categorical": (hmm.CategoricalHMM, 4, {}),
    "full": (hmm.GaussianHMM, 5, {"covariance_type": "full"}),
    "tied": (hmm.GaussianHMM, 3, {"covariance_type": "tied"}),
    "spherical": (hmm.GaussianHMM, 3, {"covariance_type": "spherical"}),
    "mixture": (hmm.GMMHMM, 3, {"n_mix": 2}),
    "bernoulli": (hmm.CategoricalHMM, 3, {}),
    "normal": (hmm.GaussianHMM, 3, {}),
    "surplus": (hmm.GaussianHMM, 4, {}),
    "short": (hmm.GaussianHMM, 3, {}),
}
# In these cases the first state never leads to the last.
ONE_ARC_ZERO = {"gaussian-4", "gaussian-32", "crowded-32", "levels-32"}
MHSMM = {
    "hsmm-poisson": "poisson",
    "hsmm-cut-off": "poisson",
    "hsmm-gamma": "gamma",
    "hsmm-short": "gamma",
}


@dataclass(frozen=True)
class Run:
    seconds: float
    log_likelihood: float


def measured(*command: object) -> Run:
    fields = subprocess.check_output([str(part) for part in command]).split()
    return Run(float(fields[0]), float(fields[1]))


def set_structure(case: str, model: Any) -> None:
    if case in ONE_ARC_ZERO:
        rows = np.ones((model.n_components, model.n_components))
        rows[0, -1] = 0
        model.init_params = model.init_params.replace("t", "")
        model.transmat_ = rows / rows.sum(axis=1, keepdims=True)


def hmmlearn_run(case: str, frames: Array, seed: int) -> Run:
    kind, states, arguments = HMMLEARN[case]
    is_count = kind in (hmm.PoissonHMM, hmm.CategoricalHMM)
    data = frames.astype(np.int64) if is_count else frames
    model = kind(
        states,
        n_iter=MAX_STEPS,
        implementation="scaling",
        random_state=seed,
        **arguments,
    )
    set_structure(case, model)
    start = time.process_time()
    try:
        model.fit(data)
    except ValueError:
        # Its scaled mode refuses a start that makes a frame underflow.
        return Run(time.process_time() - start, -np.inf)
    return Run(time.process_time() - start, float(model.score(data)))


def dynamax_runner(states: int, frames: Array, bar: float) -> Callable[[int], Run]:
    """Its transitions are all free, since its first state may be any of ours."""
    # JAX sizes its pools of threads when it loads, so that waits until we are pinned.
    jax = importlib.import_module("jax")
    models = importlib.import_module("dynamax.hidden_markov_model")
    jax.config.update("jax_enable_x64", True)
    model, data = (
        models.DiagonalGaussianHMM(states, frames.shape[1]),
        jax.device_put(frames),
    )

    def initialise(seed: int) -> Any:
        return model.initialize(jax.random.PRNGKey(seed), "kmeans", emissions=data)

    first, properties = initialise(0)

    def em_step(parameters: Any) -> Any:
        found, height = jax.vmap(model.e_step, (None, 0))(parameters, data[None])
        state = model.initialize_m_step_state(parameters, properties)
        return model.m_step(parameters, properties, found, state)[0], height[0]

    step = jax.jit(em_step)
    jax.block_until_ready(step(step(first)[0]))

    def run(seed: int) -> Run:
        start, before, height = time.process_time(), -np.inf, -np.inf
        parameters = initialise(seed)[0]
        for _ in range(MAX_STEPS):
            parameters, reached = step(parameters)
            before, height = height, float(reached)
            if height >= bar or height - before < 0.01:
                break
        return Run(time.process_time() - start, height)

    return run


def peer_runs(case: str, csv: Path, bar: float, seconds: float) -> dict[str, list[Run]]:
    if case in MHSMM and shutil.which("Rscript"):
        return {"mhsmm": [measured("Rscript", HERE / "mhsmm.R", csv, MHSMM[case])]}
    if case not in HMMLEARN:
        return {}
    frames = np.loadtxt(csv, delimiter=",")[:, 1:]
    peers: dict[str, Callable[[int], Run]] = {
        "hmmlearn": partial(hmmlearn_run, case, frames)
    }
    if case == "gaussian-4":
        peers["dynamax"] = dynamax_runner(4, frames, bar)
    found: dict[str, list[Run]] = {name: [] for name in peers}
    for name, runs in found.items():
        while len(runs) < SEEDS and sum(run.seconds for run in runs) < seconds:
            runs.append(peers[name](len(runs)))
    return found


def quickest_good(runs: list[Run], bar: float) -> Run:
    """The quickest run that reaches the bar, or else the best."""
    best = max(runs, key=lambda run: run.log_likelihood)
    good = (run for run in runs if run.log_likelihood >= bar)
    return min(good, key=lambda run: run.seconds, default=best)


def against(ours: Run, other: Run) -> str:
    gain = ours.log_likelihood - other.log_likelihood
    return f"{other.seconds:.3g} | {other.seconds / ours.seconds:.1f} | {gain:+.2f}"


def main() -> None:
    cases = subprocess.check_output([RUST], text=True).split()
    parser = argparse.ArgumentParser(description="Time whole fits beside the peers.")
    parser.add_argument("cases", nargs="*", help=" ".join(cases))
    parser.add_argument("--seed", type=int, default=0, help="of the models and data")
    parser.add_argument("--before", type=Path, help="another build of fits")
    parser.add_argument("--seconds", type=float, default=SECONDS, help="for a peer")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)

    print("| Case | Seconds | Other | Its seconds | Our speed | Our gain, nats |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        csv = Path(folder) / "frames.csv"
        for case in arguments.cases or cases:
            ours = measured(RUST, case, arguments.seed, csv)
            bar, others = ours.log_likelihood - NEAR, []
            for name, runs in peer_runs(case, csv, bar, arguments.seconds).items():
                good = [run for run in runs if run.log_likelihood >= bar]
                title = f"{name}, {len(good)} good of {len(runs)}"
                others.append(f"{title} | {against(ours, quickest_good(runs, bar))}")
            if arguments.before:
                before = measured(arguments.before, case, arguments.seed)
                others.append(f"before | {against(ours, before)}")
            for other in others or [" | | |"]:
                print(f"| {case} | {ours.seconds:.3g} | {other} |", flush=True)


if __name__ == "__main__":
    main()
