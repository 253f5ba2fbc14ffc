"""A model of any emissions."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, ClassVar

from numpy.typing import ArrayLike

from .._arguments import Floats, shaped, whole
from .._birdsong import Emissions
from ._base import BaseHMM
from ._data import RandomState
from ._discrete import symbols_in
from ._gaussian import standard
from ._parameters import MAX_VALUES, NotFittedError, check_size, uniform

if TYPE_CHECKING:
    from .._birdsong import _Parts

_MAX_COLUMNS = 4096


@dataclass(frozen=True)
class Emission:
    """How some consecutive columns of `X` are distributed, given the state.

    Args:
        family: For counts "poisson", "negative_binomial", "zero_inflated_poisson",
            "bernoulli" or "binomial". For amounts "gamma", "zero_inflated_gamma",
            "log_normal" or "weibull". For shares "beta", and for any number "normal" or
            "student_t". For angles "von_mises" or "wrapped_cauchy". For symbols
            "categorical", and for vectors "gaussian".
        columns: The length of a "gaussian" vector.
        covariance_type: Its covariance, as in `GaussianHMM`.
        predictors: So many columns follow, on which the mean depends: linearly for
            "normal" and "gaussian", and with a log link for "poisson",
            "negative_binomial" and "gamma".
        offset: Whether one more column follows, which is added to the log of the mean.
        trials: Those of a "binomial".
        symbols: How many a "categorical" has. By default, up to the largest in `X`.
    """

    family: str
    _: KW_ONLY
    columns: int = 1
    covariance_type: str = "full"
    predictors: int = 0
    offset: bool = False
    trials: int | None = None
    symbols: int | None = None

    def __post_init__(self) -> None:
        whole("columns", self.columns, 1, _MAX_COLUMNS)
        whole("predictors", self.predictors, 0, _MAX_COLUMNS)
        is_gaussian = self.family == "gaussian"
        for name, is_given, applies in [
            ("columns", self.columns != 1, is_gaussian),
            (
                "covariance_type",
                self.covariance_type != "full",
                is_gaussian and not self.predictors,
            ),
            (
                "predictors",
                self.predictors,
                self.family not in ("categorical", "binomial"),
            ),
            (
                "offset",
                self.offset,
                self.family in ("poisson", "negative_binomial", "gamma"),
            ),
            ("trials", self.trials is not None, self.family == "binomial"),
            ("symbols", self.symbols is not None, self.family == "categorical"),
        ]:
            if is_given and not applies:
                raise ValueError(f"{name} does not go with this {self.family} emission")

    def _width(self) -> int:
        return self.columns + self.predictors + bool(self.offset)

    def _blank(self, count: int, missing: bool) -> Emissions:
        if self.family in ("normal", "gaussian") and self.predictors:
            check_size(count, self._width(), self._width())
            return Emissions.regression(self.columns, self.predictors, count)
        if self.predictors or self.offset:
            return Emissions.log_linear(
                self.family, self.predictors, bool(self.offset), count
            )
        if self.family == "gaussian":
            return standard(self.covariance_type, count, self.columns, missing)
        if self.family == "categorical":
            return Emissions.categorical(
                uniform(count, whole("symbols", self.symbols, 1, MAX_VALUES))
            )
        if self.family == "binomial":
            return Emissions.binomial(whole("trials", self.trials, 1), count)
        return Emissions.univariate(self.family, count)


@dataclass(eq=False, repr=False)
class HMM(BaseHMM):
    """A model of any emissions. `BaseHMM` has the other arguments.

    The emissions' parameters are read and set through `parameters_`. Setting those of a
    new model gives every other its default, so that it can be used without a fit.

    Args:
        emissions: A family or an `Emission`, or a list of them for the columns of `X` in
            order. They are independent given the state. A lone family serves each column.
        n_mix: Above 1, each state has a mixture of so many such distributions.
        variance_floors: The least variance of each column of `X`.
        params, init_params: The letter is "e" for the emissions.
    """

    _LETTERS: ClassVar = {"e": "_emission_parameters"}

    n_components: int = 1
    emissions: str | Emission | Sequence[str | Emission] = "normal"
    _: KW_ONLY
    n_mix: int = 1
    variance_floors: ArrayLike | None = None
    startprob_prior: ArrayLike = 1.0
    transmat_prior: ArrayLike = 1.0
    algorithm: str = "viterbi"
    implementation: str = "log"
    params: str = "ste"
    init_params: str = "ste"
    random_state: RandomState = None
    n_iter: int | None = None
    tol: float | None = None
    verbose: bool = False

    def _listed(self) -> list[Emission]:
        given = self.emissions
        each = [given] if isinstance(given, (str, Emission)) else given
        return [one if isinstance(one, Emission) else Emission(one) for one in each]

    def _take_shape(self, frames: Floats) -> None:
        columns, factors = frames.shape[1], self._listed()
        if self.emissions == "gaussian":
            factors = [Emission("gaussian", columns=columns)]
        elif isinstance(self.emissions, str):
            factors *= columns
        needed = sum(factor._width() for factor in factors)
        if needed != columns:
            raise ValueError(
                f"X has {columns} columns, but the emissions take {needed}"
            )
        self._factors, column = [], 0
        for factor in factors:
            is_open = factor.family == "categorical" and factor.symbols is None
            sized = (
                replace(factor, symbols=symbols_in(frames[:, column]))
                if is_open
                else factor
            )
            self._factors.append(sized)
            column += factor._width()

    def _blank(self, states: int) -> Emissions:
        size, missing = (
            whole("n_mix", self.n_mix, 1, 65_536 // states),
            bool(self.missing),
        )
        parts = [factor._blank(states * size, missing) for factor in self._factors]
        product = Emissions.product(parts, missing)
        return (
            product
            if size == 1
            else Emissions.mixture([product], uniform(states, size), False)
        )

    def _emissions(self) -> Emissions:
        if not hasattr(self, "_emission_parameters"):
            raise NotFittedError(
                "the emissions are not set: call fit, or set parameters_"
            )
        return self._emission_parameters

    def _store_emissions(self, emissions: Emissions) -> None:
        self._emission_parameters = emissions

    def _variance_floors(self) -> list[float]:
        if self.variance_floors is None:
            return []
        floors: list[float] = shaped(
            "variance_floors", self.variance_floors, None
        ).tolist()
        return floors

    def _with_parameters(self, values: Mapping[str, float]) -> "_Parts":
        if hasattr(self, "_emission_parameters"):
            return super()._with_parameters(values)
        self._factors = self._listed()
        draft = copy.copy(self)
        draft._emission_parameters = self._blank(self._states())
        draft._start_dynamics(0)
        return draft._with_parameters(values)
