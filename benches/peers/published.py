"""Time the published fits with a stationary start beside statsmodels, on one core.

From the repository root:

    cargo build --release -p birdsong-benches --bin published
    python benches/peers/published.py DATA/series

Ours is a default `fit`, with all its starts. statsmodels makes one run from its default
start, without standard errors. It has no Poisson HMM, so there its `MarkovRegression`
is given Poisson densities, and starts from the quantiles of the counts.
"""

import os
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln
from statsmodels.tsa.regime_switching.markov_regression import MarkovRegression
from threadpoolctl import threadpool_limits

Array = NDArray[np.float64]

RUST = Path(__file__).resolve().parents[2] / "target" / "release" / "published"
RUNS = 7


def levels(values: Array, states: int) -> Any:
    return MarkovRegression(values, states).fit(cov_type="none")


def lagged(values: Array, states: int) -> Any:
    return MarkovRegression(values[1:], states, exog=values[:-1]).fit(cov_type="none")


def poisson(values: Array, states: int) -> Any:
    """Each state's constant is the logarithm of its rate, and the variance is idle."""
    model, factorials = MarkovRegression(values, states), gammaln(values + 1)

    def densities(parameters: Array) -> Any:
        logs = parameters[model.parameters["exog"]][:, None, None]
        return np.repeat(values * logs - np.exp(logs) - factorials, states, axis=1)

    model._conditional_loglikelihoods = densities
    start = model.start_params
    quantiles = np.quantile(values, (np.arange(states) + 0.5) / states)
    start[model.parameters["exog"]] = np.log(quantiles)
    return model.fit(start, em_iter=0, cov_type="none")


def least_time(fit: Callable[[], Any]) -> tuple[float, float]:
    times = []
    for _ in range(RUNS):
        start = time.process_time()
        result = fit()
        times.append(time.process_time() - start)
    return min(times), float(result.llf)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    warnings.simplefilter("ignore")
    cases = [
        ("earthquakes", poisson, 2),
        ("earthquakes", poisson, 3),
        ("fed_funds", levels, 2),
        ("fed_funds", lagged, 2),
    ]
    print("| Data | Model | Our ms | Its ms | Our speed | Our log L | Its log L |")
    print("|---|---|---|---|---|---|---|")
    for name, peer, states in cases:
        path = Path(sys.argv[1]) / f"{name}.csv"
        values = np.loadtxt(path, delimiter=",", skiprows=1, usecols=-1)
        command = [str(RUST), peer.__name__, str(states)]
        text = "\n".join(map(str, values))
        output = subprocess.check_output(command, input=text, text=True)
        seconds, reached = map(float, output.split())
        with threadpool_limits(1):
            its_seconds, its_reached = least_time(partial(peer, values, states))
        print(
            f"| {name} | {peer.__name__}, {states} states | {1e3 * seconds:.2f} "
            f"| {1e3 * its_seconds:.1f} | {its_seconds / seconds:.1f} "
            f"| {reached:.4f} | {its_reached:.4f} |"
        )


if __name__ == "__main__":
    main()
