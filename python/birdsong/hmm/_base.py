"""The methods of every model."""

import copy
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _birdsong
from .._arguments import Floats, Integers, floats, whole
from .._feedback import Progress, reporting
from .._table import Table
from . import _data
from ._data import RandomState
from ._durations import Durations
from ._fitting import Fit, Fittable
from ._parameters import uniform
from ._results import Estimate, Filter, Monitor, as_text

if TYPE_CHECKING:
    from typing_extensions import Self


@dataclass(eq=False, repr=False, kw_only=True)
class BaseHMM(Fittable):
    """What all the models share.

    `X` has a row for each frame, and `lengths` cuts its rows into sequences. A model
    that was fitted with `covariates`, a row for each frame, needs them in every method.

    Args:
        n_components: The number of states.
        startprob_prior, transmat_prior: A Dirichlet prior on the first state and on the
            transitions, with values of at least 1.
        algorithm: How `decode` and `predict` find states: "viterbi" or "map".
        random_state: An integer or a NumPy generator. None draws from the global one.
        n_iter: The most steps of EM for a start. Default: 2000.
        tol: Stop when a step gains fewer nats. Default: 1e-10 for each frame.
        verbose: Whether `fit` shows its progress on standard error.
        params: The parameters that `fit` learns: "s" for the start, "t" for transitions
            and durations, and the class's letters for its emissions.
        init_params: Those that `fit` finds a start for, even if they are set.
        implementation: "log" or "scaling". One exact algorithm serves for both.
        durations: A kind of `Duration`, a `Duration` to start from, or a list with one
            for each state. The model is then semi-Markov, and `transmat_` is between
            visits. The last visit of a sequence may be cut off.
        stationary: Whether it starts in its stationary distribution.
        missing: Whether NaN stands for a missing value.
        fixed: Values that `fit` keeps, by their names in `parameters_`. In a name, `*`
            stands for any number.
        shared: Groups of parameters that have one value, each a name or a list of names.
        covariates_on: The parameters that covariates act on, such as "duration[*].mean"
            or "initial[1]". Those belong to a whole sequence. By default covariates act
            on the transition into each frame.
        n_starts: How many starts `fit` races. Default: 20, or none if emissions are given.

    Attributes:
        startprob_: The probability of each first state.
        transmat_: The probability of going from each state (row) to each.
        durations_: With durations, that of each state.
        transition_coefficients_: With covariates, in place of `transmat_`: for each
            switch, the intercept and the slopes of its log odds against staying.
        slopes_: With `covariates_on`, the slopes by name.
    """

    durations: Durations = None
    stationary: bool = False
    missing: bool = False
    fixed: Mapping[str, float] | None = None
    shared: Sequence[str | Sequence[str]] | None = None
    covariates_on: str | Sequence[str] | None = None
    n_starts: int | None = None

    def fit(
        self,
        X: ArrayLike,
        lengths: ArrayLike | None = None,
        *,
        covariates: ArrayLike | None = None,
        states: ArrayLike | None = None,
        progress: Progress = False,
    ) -> "Self":
        """Find the parameters that explain the sequences best.

        Many starts are raced, the best is taken to convergence, and the states are
        sorted by their means. Emissions that are set, and left out of `init_params`, are
        the only start. `states` gives the state of each frame, or -1 where it is unknown.
        `progress` is as in `birdsong.train`.
        """
        with reporting(progress or bool(self.verbose)) as show:
            fitted = Fit(self, (X, lengths, covariates, states), show).run()
        self.__dict__ = vars(fitted)
        if self.verbose:
            print(
                f"log-likelihood {self.monitor_.history[-1]:.4f}; {self.monitor_.stop}",
                file=sys.stderr,
            )
        return self

    @property
    def monitor_(self) -> Monitor:
        """How the last fit went."""
        if not hasattr(self, "_monitor"):
            settings = self.tol, self.n_iter, self.verbose
            return Monitor(False, "not fitted", 0, [], None, *settings)
        return self._monitor

    def score(
        self,
        X: ArrayLike,
        lengths: ArrayLike | None = None,
        *,
        covariates: ArrayLike | None = None,
    ) -> float:
        """The log-likelihood of all the sequences, which is -inf if one is impossible."""
        return self._native().score(*self._sequences(X, lengths, covariates))

    def score_samples(
        self,
        X: ArrayLike,
        lengths: ArrayLike | None = None,
        *,
        covariates: ArrayLike | None = None,
    ) -> tuple[float, Floats]:
        """The log-likelihood, and the posterior of each state at each frame."""
        return self._native().posteriors(*self._sequences(X, lengths, covariates))

    def predict_proba(
        self,
        X: ArrayLike,
        lengths: ArrayLike | None = None,
        *,
        covariates: ArrayLike | None = None,
    ) -> Floats:
        """The posterior of each state (column) at each frame (row)."""
        return self.score_samples(X, lengths, covariates=covariates)[1]

    def decode(
        self,
        X: ArrayLike,
        lengths: ArrayLike | None = None,
        algorithm: str | None = None,
        *,
        covariates: ArrayLike | None = None,
    ) -> tuple[float, Integers]:
        """The log-probability of the best path with the frames, and its states.

        "map" gives each frame its likeliest state. As in hmmlearn, the number is then
        the sum of those states' posteriors.
        """
        algorithm = algorithm or self.algorithm
        if algorithm == "viterbi":
            return self._native().viterbi(*self._sequences(X, lengths, covariates))
        if algorithm != "map":
            raise ValueError(f'algorithm is {algorithm!r}, not "viterbi" or "map"')
        posteriors = self.predict_proba(X, lengths, covariates=covariates)
        return float(posteriors.max(axis=1).sum()), posteriors.argmax(axis=1)

    def predict(
        self,
        X: ArrayLike,
        lengths: ArrayLike | None = None,
        *,
        covariates: ArrayLike | None = None,
    ) -> Integers:
        """The state of each frame, as `decode` finds it."""
        return self.decode(X, lengths, covariates=covariates)[1]

    def sample(
        self,
        n_samples: int = 1,
        random_state: RandomState = None,
        currstate: int | None = None,
        *,
        covariates: ArrayLike | None = None,
    ) -> tuple[NDArray[Any], Integers]:
        """Draw frames and their states. `currstate` is the first state, if it is known."""
        count, recipe = whole("n_samples", n_samples, 1), self._recipe()
        if currstate is not None:
            first = whole("currstate", currstate, 0, self._states() - 1)
            start = (np.arange(self._states()) == first).astype(np.float64)
            recipe = recipe._replace(start=start, stationary=False)
        rows = _data.covariates_of(covariates, count, recipe.covariates)
        seed = _data.seed_of(
            self.random_state if random_state is None else random_state
        )
        frames, states = _birdsong.Model(recipe).sample(count, rows, seed)
        return frames.astype(self._SAMPLE_TYPE, copy=False), states

    def filter(self) -> Filter:
        """A forward filter, to follow the state as frames arrive and to forecast it."""
        return Filter(self._native().filter(), copy.deepcopy(self)._frames)

    def pseudo_residuals(
        self,
        X: ArrayLike,
        lengths: ArrayLike | None = None,
        *,
        covariates: ArrayLike | None = None,
        column: int = 0,
    ) -> Floats:
        """Normal scores of one column's values, each given the frames before it.

        They are standard normal if the model is right, though only roughly for counts.
        A missing value has NaN.
        """
        frames, each = self._sequences(X, lengths, covariates)
        column = whole(
            "column", column, 0, frames.shape[1] - self._covariate_count() - 1
        )
        return self._native().pseudo_residuals(frames, each, column)

    def get_stationary_distribution(self) -> Floats:
        """The share of frames in each state, in the long run."""
        # As in hmmlearn, this needs only the transitions.
        chain, states = copy.copy(self), self._states()
        chain.startprob_ = uniform(states)
        recipe = chain._recipe(_birdsong.Emissions.univariate("normal", states))
        return np.array(_birdsong.Model(recipe).stationary_distribution())

    def given(self, covariates: ArrayLike) -> "Self":
        """The plain model that results from holding the covariates at these values."""
        values = floats("covariates", covariates).reshape(1, -1)
        _data.covariates_of(values, 1, self._covariate_count())
        plain = copy.deepcopy(self)
        plain._store_dynamics(self._native().given(values[0].tolist()))
        return plain.set_params(covariates_on=None, fixed=None, shared=None)

    @property
    def parameters_(self) -> dict[str, float]:
        """Every parameter by name. Assign a mapping to change some of them.

        The other probabilities of a distribution then keep their proportions.
        """
        return dict(self._constrained().parameters())

    @parameters_.setter
    def parameters_(self, values: Mapping[str, float]) -> None:
        self._store(self._with_parameters(values))

    @property
    def n_parameters_(self) -> int:
        """How many parameters are free. A zero counts, unless it is `fixed`."""
        recipe = self._recipe()
        blank = recipe._replace(
            emissions=self._blank(self._states()),
            start=uniform(self._states()),
            constraints=self._constraints(),
        )
        if not recipe.is_logistic:
            blank = blank._replace(
                transitions=self._blank_transitions(bool(recipe.durations))
            )
        return _birdsong.Model(blank).parameter_count()

    def aic(
        self,
        X: ArrayLike,
        lengths: ArrayLike | None = None,
        *,
        covariates: ArrayLike | None = None,
    ) -> float:
        """Akaike's information criterion. Lower is better."""
        return 2 * (self.n_parameters_ - self.score(X, lengths, covariates=covariates))

    def bic(
        self,
        X: ArrayLike,
        lengths: ArrayLike | None = None,
        *,
        covariates: ArrayLike | None = None,
    ) -> float:
        """The Bayesian information criterion, with each frame as one observation."""
        penalty = self.n_parameters_ * float(np.log(len(self._emitted(X))))
        return penalty - 2 * self.score(X, lengths, covariates=covariates)

    def estimates(
        self,
        X: ArrayLike,
        lengths: ArrayLike | None = None,
        *,
        covariates: ArrayLike | None = None,
        level: float = 0.95,
    ) -> Table[Estimate]:
        """Every parameter, with its standard error and its interval at this level.

        They come from the observed information, so the model must have been fitted to
        these sequences. One that is not at a maximum raises `ValueError`.
        """
        data = self._sequences(X, lengths, covariates)
        return Table(Estimate, self._constrained().estimates(*data, level))

    def summary(
        self,
        X: ArrayLike,
        lengths: ArrayLike | None = None,
        *,
        covariates: ArrayLike | None = None,
        level: float = 0.95,
    ) -> str:
        """The fit to these sequences and its `estimates`, as text to print."""
        score, aic, bic = (
            measure(X, lengths, covariates=covariates)
            for measure in (self.score, self.aic, self.bic)
        )
        size = f"{self.n_parameters_} parameters, AIC {aic:.2f}, BIC {bic:.2f}"
        lines = [repr(self), f"log-likelihood {score:.4f}, {size}"]
        if hasattr(self, "_monitor"):
            starts = self.monitor_.starts
            agreed = f"; {starts[0]} of {starts[1]} starts agreed" if starts else ""
            lines.append(self.monitor_.stop + agreed)
        lines += [
            f"state {state}: {one}"
            for state, one in enumerate(getattr(self, "durations_", ()))
        ]
        try:
            estimates = list(
                self.estimates(X, lengths, covariates=covariates, level=level)
            )
        except ValueError as error:
            lines.append(str(error))
            estimates = [
                Estimate(*pair, None, None, None) for pair in self.parameters_.items()
            ]
        return "\n".join([*lines, "", as_text(estimates, level)])

    def _sequences(
        self, X: ArrayLike, lengths: ArrayLike | None, covariates: ArrayLike | None
    ) -> tuple[Floats, list[int]]:
        frames = self._frames(X, covariates)
        return frames, _data.lengths_of(lengths, len(frames))
