"""Gaussian emissions, and mixtures of them."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from .._arguments import Floats, floats, shaped, whole
from .._birdsong import Emissions
from ._base import BaseHMM
from ._data import RandomState
from ._fitting import refuse_unless
from ._parameters import check_size, distributions, uniform


def _covariance_shape(kind: str, count: int, columns: int) -> tuple[int, ...]:
    """The shape of the array of covariances for this many Gaussians."""
    shapes = {
        "diag": (count, columns),
        "spherical": (count,),
        "full": (count, columns, columns),
        "tied": (columns, columns),
    }
    if kind not in shapes:
        raise ValueError(
            f"there is no covariance_type {kind!r}; there are {', '.join(shapes)}"
        )
    return shapes[kind]


def _covariances(kind: str, count: int, variances: Floats) -> Floats:
    """Equal, uncorrelated covariances in that shape."""
    shape = _covariance_shape(kind, count, len(variances))
    check_size(*shape)
    one = {"diag": variances, "spherical": variances.mean()}.get(kind)
    return np.broadcast_to(np.diag(variances) if one is None else one, shape).copy()


def _gaussians(
    kind: str, means: Floats, covariances: Floats, missing: bool
) -> Emissions:
    rows = covariances.reshape(1 if kind == "tied" else len(means), -1)
    if not missing:
        return Emissions.gaussian(kind, means, rows)
    if kind != "diag":
        return Emissions.product([Emissions.gaussian(kind, means, rows)], True)
    # Each column is its own factor, so that it can be missing alone.
    pairs = zip(means.T.copy()[..., None], rows.T.copy()[..., None])
    return Emissions.product([Emissions.gaussian(kind, *pair) for pair in pairs], True)


def standard(kind: str, count: int, columns: int, missing: bool) -> Emissions:
    """This many standard Gaussians."""
    check_size(count, columns)
    covariances = _covariances(kind, count, np.ones(columns))
    return _gaussians(kind, np.zeros((count, columns)), covariances, missing)


def _values(emissions: Emissions, count: int, by_column: bool) -> tuple[Floats, Floats]:
    """The means and the covariances, with the numbers of each Gaussian together."""
    means, covariances = (np.array(part) for part in zip(*emissions.values()))
    if by_column:
        means, covariances = means.T.copy(), covariances.T.copy()
    return means.reshape(count, -1), covariances


class _Gaussians(BaseHMM):
    covariance_type: str
    min_covar: float | None
    means_weight: ArrayLike
    n_features: int
    means_: Floats

    def _take_shape(self, frames: Floats) -> None:
        self.n_features = frames.shape[1]

    def _variance_floors(self) -> list[float]:
        return [self.min_covar] * self.n_features if self.min_covar else []

    def _updated(self) -> tuple[bool, bool, bool]:
        return "m" in self.params, "c" in self.params, "w" in self.params

    def _is_by_column(self) -> bool:
        return self.missing and self.covariance_type == "diag"

    def _spread(self, frames: Floats, count: int) -> Floats:
        variances = np.nanvar(frames, axis=0) + (self.min_covar or 0)
        return _covariances(
            self.covariance_type, count, np.where(variances > 0, variances, 1.0)
        )


@dataclass(eq=False, repr=False)
class GaussianHMM(_Gaussians):
    """A model with a Gaussian for each state. `BaseHMM` has the other arguments.

    Args:
        covariance_type: "diag", "spherical", "full", or "tied" for one matrix for all.
        min_covar: The least variance. By default only one that collapses is held.
        means_prior, means_weight, covars_prior, covars_weight: Priors are not supported,
            and a value that would have an effect is an error.
        params, init_params: The letters are "m" for `means_` and "c" for `covars_`.

    Attributes:
        n_features: The number of columns.
        means_: A row for each state.
    """

    _LETTERS: ClassVar = {"m": "means_", "c": "_covars_"}

    n_components: int = 1
    covariance_type: str = "diag"
    min_covar: float | None = None
    startprob_prior: ArrayLike = 1.0
    transmat_prior: ArrayLike = 1.0
    means_prior: ArrayLike = 0
    means_weight: ArrayLike = 0
    covars_prior: ArrayLike = 0
    covars_weight: ArrayLike = 1
    algorithm: str = "viterbi"
    random_state: RandomState = None
    n_iter: int | None = None
    tol: float | None = None
    verbose: bool = False
    params: str = "stmc"
    init_params: str = "stmc"
    implementation: str = "log"

    @property
    def covars_(self) -> Floats:
        """A full matrix for each state.

        It is set with one variance for each state if "spherical", a row for each if
        "diag", a matrix for each if "full", and one matrix if "tied".
        """
        kept: Floats = self._attribute("_covars_")
        if self.covariance_type == "full":
            return kept
        if self.covariance_type == "tied":
            return np.tile(kept, (self._states(), 1, 1))
        rows = kept.reshape(len(kept), -1, 1)
        is_diagonal = self.covariance_type == "diag"
        return rows * np.eye(
            rows.shape[1] if is_diagonal else np.shape(self._attribute("means_"))[1]
        )

    @covars_.setter
    def covars_(self, covariances: ArrayLike) -> None:
        kept = floats("covars_", covariances).copy()
        # hmmlearn may repeat a spherical variance for each column.
        if self.covariance_type == "spherical" and kept.ndim > 1 and kept.size:
            rows = kept.reshape(len(kept), -1)
            kept = rows[:, 0].copy() if (rows == rows[:, :1]).all() else kept
        self._covars_ = kept

    def _emissions(self) -> Emissions:
        means = shaped("means_", self._attribute("means_"), self._states(), None)
        self.n_features = means.shape[1]
        shape = _covariance_shape(self.covariance_type, *means.shape)
        covariances = shaped("covars_", self._attribute("_covars_"), *shape)
        return _gaussians(self.covariance_type, means, covariances, self.missing)

    def _store_emissions(self, emissions: Emissions) -> None:
        self.means_, covariances = _values(
            emissions, self._states(), self._is_by_column()
        )
        shape = _covariance_shape(self.covariance_type, self._states(), self.n_features)
        self._covars_ = covariances.reshape(shape)

    def _blank(self, states: int) -> Emissions:
        return standard(self.covariance_type, states, self.n_features, self.missing)

    def _spread_as(self, frames: Floats) -> None:
        self._covars_ = self._spread(frames, self._states())

    def _check_priors(self) -> None:
        # The prior of the means has no effect without a weight.
        refuse_unless(0, means_weight=self.means_weight, covars_prior=self.covars_prior)
        refuse_unless(1, covars_weight=self.covars_weight)


@dataclass(eq=False, repr=False)
class GMMHMM(_Gaussians):
    """A model with a mixture of Gaussians for each state.

    `GaussianHMM` and `BaseHMM` have the other arguments.

    Args:
        n_mix: The Gaussians in each mixture.
        covariance_type: "tied" shares one matrix within each state.
        weights_prior: Not supported, like the other priors of the emissions.
        params, init_params: The letters are "m", "c", and "w" for `weights_`.

    Attributes:
        weights_: Of shape (n_components, n_mix).
        means_: Of shape (n_components, n_mix, n_features).
        covars_: For each state, the covariances as `GaussianHMM.covars_` is set.
    """

    _LETTERS: ClassVar = {"m": "means_", "c": "covars_", "w": "weights_"}

    n_components: int = 1
    n_mix: int = 1
    min_covar: float | None = None
    startprob_prior: ArrayLike = 1.0
    transmat_prior: ArrayLike = 1.0
    weights_prior: ArrayLike = 1.0
    means_prior: ArrayLike = 0.0
    means_weight: ArrayLike = 0.0
    covars_prior: ArrayLike | None = None
    covars_weight: ArrayLike | None = None
    algorithm: str = "viterbi"
    covariance_type: str = "diag"
    random_state: RandomState = None
    n_iter: int | None = None
    tol: float | None = None
    verbose: bool = False
    params: str = "stmcw"
    init_params: str = "stmcw"
    implementation: str = "log"

    def _size(self) -> int:
        return whole("n_mix", self.n_mix, 1, 65_536)

    def _covars_shape(self) -> tuple[int, ...]:
        own = _covariance_shape(self.covariance_type, self._size(), self.n_features)
        return self._states(), *own

    def _emissions(self) -> Emissions:
        kind, states, size = self.covariance_type, self._states(), self._size()
        weights = distributions("weights_", self._attribute("weights_"), states, size)
        means = shaped("means_", self._attribute("means_"), states, size, None)
        self.n_features = means.shape[2]
        covariances = shaped(
            "covars_", self._attribute("covars_"), *self._covars_shape()
        )
        if kind == "tied":
            groups = list(zip(means, covariances))
        else:
            groups = [(means.reshape(states * size, -1), covariances)]
        components = [_gaussians(kind, *own, self.missing) for own in groups]
        return Emissions.mixture(components, weights, kind == "tied")

    def _store_emissions(self, emissions: Emissions) -> None:
        states, size = self._states(), self._size()
        means, covariances = _values(emissions, states * size, self._is_by_column())
        self.weights_ = np.array(emissions.weights())
        self.means_ = means.reshape(states, size, -1)
        self.covars_ = covariances.reshape(self._covars_shape())

    def _blank(self, states: int) -> Emissions:
        kind, size = self.covariance_type, self._size()
        counts = [size] * states if kind == "tied" else [size * states]
        groups = [
            standard(kind, count, self.n_features, self.missing) for count in counts
        ]
        return Emissions.mixture(groups, uniform(states, size), kind == "tied")

    def _spread_as(self, frames: Floats) -> None:
        self.covars_ = np.stack([self._spread(frames, self._size())] * self._states())

    def _check_priors(self) -> None:
        refuse_unless(0, means_weight=self.means_weight)
        refuse_unless(1, weights_prior=self.weights_prior)
        refuse_unless(
            None, covars_prior=self.covars_prior, covars_weight=self.covars_weight
        )
