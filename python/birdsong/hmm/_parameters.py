"""A model's parameters as attributes, and the Rust model that they stand for."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from .. import _birdsong
from .._arguments import Floats, shaped, table, whole
from . import _durations
from ._data import RandomState, with_covariates
from ._durations import Duration, Durations
from ._estimator import Estimator
from ._recipe import Constraints, Recipe

if TYPE_CHECKING:
    from .._birdsong import _Parts, _Values

MAX_STATES = 2048
# The limit on the number of emission parameters.
MAX_VALUES = 2**26
# The attributes that the letter "t" stands for.
DYNAMICS = (
    "transmat_",
    "transition_coefficients_",
    "durations_",
    "slopes_",
    "_covariates",
)
# Kept beside the models, so that copies and pickles hold only their parameters.
_CACHES: WeakKeyDictionary["Parameters", _birdsong.ChainCache] = WeakKeyDictionary()


class NotFittedError(ValueError, AttributeError):
    """A parameter was neither fitted nor set."""


def distributions(name: str, values: ArrayLike, *shape: int | None) -> Floats:
    """Rows of probabilities. They may miss a sum of 1 by as much as hmmlearn allows."""
    rows = shaped(name, values, *shape)
    sums = rows.sum(axis=-1, keepdims=True)
    if not (rows.min() >= 0 and abs(sums - 1).max() <= 1.001e-5):
        raise ValueError(
            f"{name} must hold probabilities that sum to 1, but its least is {rows.min():g}"
            f" and its sums are {sums.reshape(-1)}"
        )
    normalised: Floats = rows / sums
    return normalised


def uniform(*shape: int) -> Floats:
    """Rows of equal probabilities."""
    check_size(*shape)
    return np.full(shape, 1 / shape[-1])


def check_size(*shape: int) -> None:
    """Refuse an array of parameters that would not fit in memory."""
    if np.prod(shape, dtype=np.float64) > MAX_VALUES:
        raise ValueError(
            f"parameters of shape {shape} are more than the limit of {MAX_VALUES}"
        )


def listed(names: str | Sequence[str] | None) -> list[str]:
    """One name, several or none."""
    return [names] if isinstance(names, str) else list(names or ())


class Parameters(Estimator, ABC):
    """The attributes of any model. A subclass has those of its emissions."""

    # For each letter of `params` that stands for emissions, its attribute.
    _LETTERS: ClassVar[Mapping[str, str]]
    _SAMPLE_TYPE: ClassVar[type] = np.float64

    n_components: int
    startprob_prior: ArrayLike
    transmat_prior: ArrayLike
    algorithm: str
    random_state: RandomState
    n_iter: int | None
    tol: float | None
    verbose: bool
    params: str
    init_params: str
    implementation: str

    durations: Durations
    stationary: bool
    missing: bool
    fixed: Mapping[str, float] | None
    shared: Sequence[str | Sequence[str]] | None
    covariates_on: str | Sequence[str] | None
    n_starts: int | None

    startprob_: Floats
    transmat_: Floats
    transition_coefficients_: Floats
    durations_: list[Duration]
    slopes_: dict[str, float]
    _covariates: int

    @abstractmethod
    def _emissions(self) -> _birdsong.Emissions:
        """The emissions that the attributes describe."""

    @abstractmethod
    def _store_emissions(self, emissions: _birdsong.Emissions) -> None:
        """Set the attributes that describe these emissions."""

    @abstractmethod
    def _take_shape(self, frames: Floats) -> None:
        """Note the columns or the symbols that a fit to these frames needs."""

    @abstractmethod
    def _blank(self, states: int) -> _birdsong.Emissions:
        """Emissions of that shape that are all alike, and rule nothing out."""

    def _emitted(self, X: ArrayLike) -> Floats:
        return table("X", X)

    def _states(self) -> int:
        return whole("n_components", self.n_components, 1, MAX_STATES)

    def _attribute(self, name: str) -> Any:
        if not hasattr(self, name):
            raise NotFittedError(f"{name.lstrip('_')} is not set: call fit, or set it")
        return getattr(self, name)

    def _covariate_count(self) -> int:
        if hasattr(self, "transition_coefficients_"):
            return int(self._switches().shape[1]) - 1
        return self._attribute("_covariates") if self.covariates_on else 0

    def _frames(self, X: ArrayLike, covariates: ArrayLike | None) -> Floats:
        return with_covariates(self._emitted(X), covariates, self._covariate_count())

    def _switches(self) -> Floats:
        states, name = self._states(), "transition_coefficients_"
        switches = shaped(name, self.transition_coefficients_, states, states, None)
        if np.diagonal(switches).any():
            raise ValueError(f"{name} must hold zeros for staying, on its diagonal")
        return switches.reshape(states * states, -1)

    def _present_durations(self) -> list[_birdsong.Duration]:
        given = getattr(self, "durations_", self.durations)
        each = _durations.for_each_state(given, self._states())
        known = [one._native for one in each if isinstance(one, Duration)]
        if len(known) < len(each):
            raise NotFittedError("durations_ is not set: call fit, or set it")
        return known

    def _constraints(self) -> Constraints:
        fixed = [(name, float(value)) for name, value in (self.fixed or {}).items()]
        groups = [self.shared] if isinstance(self.shared, str) else self.shared or ()
        return Constraints(fixed, [listed(names) for names in groups])

    def _recipe(self, emissions: _birdsong.Emissions | None = None) -> Recipe:
        """The model as it is, or with other emissions."""
        if self.implementation not in ("log", "scaling"):
            raise ValueError(
                f'implementation is {self.implementation!r}, not "log" or "scaling"'
            )
        states, durations = self._states(), self._present_durations()
        is_logistic = hasattr(self, "transition_coefficients_")
        if is_logistic and (durations or self.covariates_on):
            raise ValueError(
                "transition_coefficients_ go with no durations or covariates_on"
            )
        start = uniform(states) if self.stationary else self._attribute("startprob_")
        return Recipe(
            emissions or self._emissions(),
            distributions("startprob_", start, states),
            self._switches()
            if is_logistic
            else distributions(
                "transmat_", self._attribute("transmat_"), states, states
            ),
            is_logistic,
            durations,
            bool(self.stationary),
            self._covariate_count(),
            listed(self.covariates_on),
            list(getattr(self, "slopes_", {}).items()),
            None,
            _CACHES.setdefault(self, _birdsong.ChainCache()),
        )

    def _native(self) -> _birdsong.Model:
        return _birdsong.Model(self._recipe())

    def _constrained(self) -> _birdsong.Model:
        return _birdsong.Model(self._recipe()._replace(constraints=self._constraints()))

    def _blank_transitions(self, has_durations: bool) -> Floats:
        states = self._states()
        if has_durations and states > 1:
            return (1 - np.eye(states)) / (states - 1)
        return uniform(states, states)

    def _with_parameters(self, values: Mapping[str, float]) -> "_Parts":
        return self._constrained().with_parameters(list(values.items()))

    def _start_dynamics(self, covariates: int, longest_visit: int = 0) -> None:
        """Give each attribute of the dynamics that is not set a value that rules nothing out."""
        states, own = self._states(), vars(self)
        if self.durations is not None and "durations_" not in own:
            each = _durations.for_each_state(self.durations, states)
            self.durations_ = [
                _durations.to_start_from(one, longest_visit) for one in each
            ]
        own.setdefault("startprob_", uniform(states))
        if self.covariates_on:
            if not covariates:
                raise ValueError("covariates_on needs a fit with covariates")
            self._covariates = covariates
        elif covariates:
            if "durations_" in own:
                raise ValueError(
                    "with durations, covariates_on must say what covariates act on"
                )
            if "transmat_" in own:
                raise ValueError("with covariates, start from transition_coefficients_")
            check_size(states, states, covariates)
            own.setdefault(
                "transition_coefficients_", np.zeros((states, states, 1 + covariates))
            )
        if "transition_coefficients_" not in own:
            own.setdefault("transmat_", self._blank_transitions("durations_" in own))

    def _store_dynamics(self, values: "_Values") -> None:
        states, covariates = self._states(), self._covariate_count()
        for name in ("startprob_", *DYNAMICS):
            vars(self).pop(name, None)
        if values["start"]:
            self.startprob_ = np.array(values["start"])
        if values["switches"]:
            self.transition_coefficients_ = np.reshape(
                values["switches"], (states, states, -1)
            )
        else:
            self.transmat_ = np.reshape(values["transitions"], (states, states))
        if values["durations"]:
            self.durations_ = [_durations.wrapped(one) for one in values["durations"]]
        if values["slopes"]:
            self.slopes_, self._covariates = dict(values["slopes"]), covariates

    def _store(self, parts: "_Parts") -> None:
        self._store_dynamics(parts[0])
        self._store_emissions(parts[1])
