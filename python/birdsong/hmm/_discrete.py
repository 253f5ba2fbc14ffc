"""Emissions of counts and of symbols."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from .._arguments import Floats, shaped, table, whole
from .._birdsong import Emissions
from ._base import BaseHMM
from ._data import RandomState
from ._fitting import pseudo_counts, refuse_unless
from ._parameters import MAX_VALUES, check_size, distributions, uniform


def symbols_in(column: Floats) -> int:
    """One more than the largest symbol. Rust refuses values that are not symbols."""
    largest = column[np.isfinite(column)].max(initial=0)
    return whole("the largest symbol", np.ceil(largest), 0, MAX_VALUES) + 1


@dataclass(eq=False, repr=False)
class PoissonHMM(BaseHMM):
    """A model of counts, whose columns are independent given the state.

    `BaseHMM` has the other arguments.

    Args:
        lambdas_prior, lambdas_weight: Not supported, and an error unless they are 0.
        params, init_params: The letter is "l" for `lambdas_`.

    Attributes:
        n_features: The number of columns.
        lambdas_: A row of rates for each state.
    """

    _LETTERS: ClassVar = {"l": "lambdas_"}
    _SAMPLE_TYPE: ClassVar = np.int64

    n_components: int = 1
    startprob_prior: ArrayLike = 1.0
    transmat_prior: ArrayLike = 1.0
    lambdas_prior: ArrayLike = 0.0
    lambdas_weight: ArrayLike = 0.0
    algorithm: str = "viterbi"
    random_state: RandomState = None
    n_iter: int | None = None
    tol: float | None = None
    verbose: bool = False
    params: str = "stl"
    init_params: str = "stl"
    implementation: str = "log"

    def _of_rates(self, rates: Floats) -> Emissions:
        columns = [Emissions.poisson(column) for column in rates.T.copy()]
        return Emissions.product(columns, bool(self.missing))

    def _emissions(self) -> Emissions:
        rates = shaped(
            "lambdas_", np.atleast_2d(self._attribute("lambdas_")), self._states(), None
        )
        self.n_features = rates.shape[1]
        return self._of_rates(rates)

    def _store_emissions(self, emissions: Emissions) -> None:
        self.lambdas_ = np.column_stack([rates for rates, _ in emissions.values()])

    def _take_shape(self, frames: Floats) -> None:
        self.n_features = frames.shape[1]

    def _blank(self, states: int) -> Emissions:
        check_size(states, self.n_features)
        return self._of_rates(np.ones((states, self.n_features)))

    def _check_priors(self) -> None:
        refuse_unless(
            0, lambdas_prior=self.lambdas_prior, lambdas_weight=self.lambdas_weight
        )


@dataclass(eq=False, repr=False)
class CategoricalHMM(BaseHMM):
    """A model of symbols, which are counted from 0. `BaseHMM` has the other arguments.

    Args:
        emissionprob_prior: A Dirichlet prior, whose rows must have one sum. 2 adds one
            to every count.
        n_features: The number of symbols. By default `fit` sets it from the largest.
        params, init_params: The letter is "e" for `emissionprob_`.

    Attributes:
        emissionprob_: The probability of each symbol (column) in each state (row).
    """

    _LETTERS: ClassVar = {"e": "emissionprob_"}
    _SAMPLE_TYPE: ClassVar = np.int64

    n_components: int = 1
    startprob_prior: ArrayLike = 1.0
    transmat_prior: ArrayLike = 1.0
    _: KW_ONLY
    emissionprob_prior: ArrayLike = 1.0
    n_features: int | None = None
    algorithm: str = "viterbi"
    random_state: RandomState = None
    n_iter: int | None = None
    tol: float | None = None
    verbose: bool = False
    params: str = "ste"
    init_params: str = "ste"
    implementation: str = "log"

    def _emitted(self, X: ArrayLike) -> Floats:
        # hmmlearn also takes the symbols as one row.
        frames = table("X", X)
        return frames.reshape(-1, 1) if len(frames) == 1 else frames

    def _symbols(self) -> int:
        return whole("n_features", self.n_features, 1, MAX_VALUES)

    def _of_rows(self, rows: Floats) -> Emissions:
        return Emissions.product([Emissions.categorical(rows)], bool(self.missing))

    def _emissions(self) -> Emissions:
        rows = np.atleast_2d(self._attribute("emissionprob_"))
        rows = distributions("emissionprob_", rows, self._states(), self.n_features)
        self.n_features = rows.shape[1]
        return self._of_rows(rows)

    def _store_emissions(self, emissions: Emissions) -> None:
        self.emissionprob_ = np.reshape(emissions.values()[0][0], (self._states(), -1))

    def _take_shape(self, frames: Floats) -> None:
        if self.n_features is None:
            given = getattr(self, "emissionprob_", None)
            self.n_features = (
                symbols_in(frames) if given is None else np.shape(given)[-1]
            )

    def _blank(self, states: int) -> Emissions:
        return self._of_rows(uniform(states, self._symbols()))

    def _emission_prior(self) -> tuple[Emissions | None, float]:
        shape = self._states(), self._symbols()
        added = pseudo_counts("emissionprob_prior", self.emissionprob_prior, *shape)
        weights = added.sum(axis=1)
        if not weights.any() or "e" not in self.params:
            return None, 0.0
        if not np.allclose(weights, weights[0], rtol=1e-12, atol=0):
            raise ValueError(
                "emissionprob_prior is supported only if its rows have one sum"
            )
        return self._of_rows(added / weights[0]), float(weights[0])
