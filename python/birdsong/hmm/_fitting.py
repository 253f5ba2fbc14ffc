"""Turns hmmlearn's arguments into a race of many starts, or into plain EM."""

import copy
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _birdsong
from .._arguments import Floats, Integers, floats, optional_whole, table
from .._feedback import Callback, warn
from . import _data, _durations
from ._parameters import DYNAMICS, Parameters, uniform
from ._recipe import Limits, Updates
from ._results import Monitor

if TYPE_CHECKING:
    from .._birdsong import _Report

# The share of the initial values that is mixed back in before a prior applies.
_SOFTENING = 1e-3


def pseudo_counts(name: str, prior: ArrayLike, *shape: int) -> Floats:
    """What a Dirichlet prior adds to counts of this shape."""
    values = floats(name, prior)
    if not ((values >= 1) & (values < np.inf)).all():
        raise ValueError(f"{name} is supported only with values of at least 1")
    try:
        return np.broadcast_to(values - 1, shape)
    except ValueError:
        raise ValueError(f"{name} has shape {values.shape}, and not {shape}") from None


def refuse_unless(neutral: float | None, **arguments: Any) -> None:
    """Refuse priors that are not supported, unless they have no effect."""
    for name, value in arguments.items():
        if value is not None and (
            neutral is None or (floats(name, value) != neutral).any()
        ):
            raise ValueError(f"{name} is not supported; leave it out")


class Fittable(Parameters):
    """What a kind of emission may add to a fit."""

    _monitor: Monitor

    def _check_priors(self) -> None:
        """Refuse the arguments that a fit would not honour."""

    def _emission_prior(self) -> tuple[_birdsong.Emissions | None, float]:
        """The emissions that estimates are drawn towards, and their weight in frames."""
        return None, 0.0

    def _variance_floors(self) -> list[float]:
        return []

    def _spread_as(self, frames: Floats) -> None:
        """Give every state the spread of all the frames, if the emissions have one."""

    def _updated(self) -> tuple[bool, bool, bool]:
        """Whether `params` names the means, the variances and the weights."""
        is_free = all(letter in self.params for letter in self._LETTERS)
        return is_free, is_free, is_free


class Fit:
    """One fit. It works on a copy, so that an error leaves the user's model as it was."""

    def __init__(
        self,
        model: Fittable,
        data: tuple[ArrayLike, ArrayLike | None, ArrayLike | None, ArrayLike | None],
        progress: Callback | None,
    ) -> None:
        X, lengths, covariates, states = data
        self.model, self.progress = copy.copy(model), progress
        self.emitted = model._emitted(X)
        frames = len(self.emitted)
        self.lengths = _data.lengths_of(lengths, frames)
        self.covariates = (
            0 if covariates is None else table("covariates", covariates).shape[1]
        )
        self.frames = _data.with_covariates(self.emitted, covariates, self.covariates)
        self.states: Integers | None = None
        if states is not None:
            self.states = _data.states_of(states, frames, model._states())
        self.seed = _data.seed_of(model.random_state)
        self.starts = optional_whole("n_starts", model.n_starts, 1)
        self.kept = self._forget()

    def _forget(self) -> set[str]:
        """Drop the attributes that `init_params` names, and return the other set letters."""
        model, kept = self.model, set()
        groups = {"s": ("startprob_",), "t": DYNAMICS}
        groups |= {letter: (name,) for letter, name in model._LETTERS.items()}
        for letter in set(model.params) - groups.keys():
            raise ValueError(
                f"params has {letter!r}, but the letters are {''.join(groups)}"
            )
        for letter, names in groups.items():
            if letter in model.init_params:
                for name in names:
                    if name in vars(model) and not hasattr(model, "_monitor"):
                        warn(
                            f"fit replaces {name.lstrip('_')}, since init_params has {letter!r}"
                        )
                    vars(model).pop(name, None)
            elif any(hasattr(model, name) for name in names):
                kept.add(letter)
        return kept

    def run(self) -> Fittable:
        """Fit the copy, and return it."""
        model = self.model
        model._check_priors()
        model._take_shape(self.emitted)
        model._start_dynamics(self.covariates, self._longest_visit())
        if model._covariate_count() != self.covariates:
            raise ValueError(
                f"the model has {model._covariate_count()} covariates, not {self.covariates}"
            )
        prior, relevance = model._emission_prior()
        updates = Updates(*model._updated(), self._pseudo_counts(), relevance)
        frozen = (
            "s" not in model.params and not model.stationary,
            "t" not in model.params,
        )
        constraints = model._constraints()._replace(frozen=frozen, prior=prior)

        letters = set(model._LETTERS)
        is_given, is_free = bool(self.kept & letters), letters <= set(model.params)
        has_priors = bool(updates.pseudo_counts) or relevance > 0
        needs_em = self.states is not None or has_priors or not is_free
        is_constrained = bool(
            constraints.fixed
            or constraints.shared
            or model.stationary
            or model.covariates_on
        )
        if needs_em and is_constrained:
            raise ValueError(
                "stationary, fixed, shared and covariates_on do not go with states, priors"
                " or emissions that params leaves out"
            )
        if any(frozen) and (hasattr(model, "durations_") or self.covariates):
            raise ValueError(
                "with durations or covariates, params must have s and t; use fixed"
            )
        races = not is_given and is_free and self.states is None
        if needs_em and not races and self.starts:
            raise ValueError(
                "n_starts does not go with states, or with given or frozen emissions"
            )

        emissions = model._blank(model._states()) if races else self._start_emissions()
        recipe = model._recipe(emissions)._replace(constraints=constraints)
        data = self.frames, self.lengths, self._limits()
        # A user who gives the start and the number of steps gets the steps of hmmlearn.
        is_stepwise = model.n_iter is not None and not (is_constrained or self.starts)
        if races or not (needs_em or is_stepwise):
            starts = self.starts if races else self.starts or 0
            search = starts, self.seed, races and self._has_no_order()
            parts, report = _birdsong.Model(recipe).race(*data, search, self.progress)
            model._store(parts)
            if not has_priors:
                return self._finished(report)
            # A prior cannot bring back a probability that `fit` took to exactly 0.
            raced = model._recipe()
            recipe = raced._replace(
                start=raced.start + _SOFTENING * (recipe.start - raced.start),
                transitions=raced.transitions
                + _SOFTENING * (recipe.transitions - raced.transitions),
                constraints=constraints,
            )
        labelled = self.frames, self.states
        parts, report = _birdsong.Model(recipe).climb(
            labelled, *data[1:], updates, self.progress
        )
        model._store(parts)
        return self._finished(report)

    def _has_no_order(self) -> bool:
        """Whether nothing that the user gave tells one state from another."""
        model = self.model
        is_alike = isinstance(model.durations, (str, _durations.Duration, type(None)))
        return is_alike and not (
            self.kept or model.fixed or model.shared or model.covariates_on
        )

    def _limits(self) -> Limits:
        model = self.model
        if model.tol is not None and np.isnan(model.tol):
            raise ValueError("tol is NaN")
        # hmmlearn's users give a tolerance under 0 to make every step.
        tolerance = None if model.tol is None else max(model.tol, 0) / len(self.frames)
        return Limits(
            optional_whole("n_iter", model.n_iter), tolerance, model._variance_floors()
        )

    def _pseudo_counts(self) -> list[float]:
        """Pseudo-counts for the start and then the transitions; none if all are 0."""
        model, states = self.model, self.model._states()
        start = pseudo_counts("startprob_prior", model.startprob_prior, states)
        rows = pseudo_counts("transmat_prior", model.transmat_prior, states, states)
        if hasattr(model, "durations_"):
            # Rust leaves out a state's arc to itself if its probability is 0.
            rows = rows[np.eye(states) <= (np.asarray(model.transmat_) > 0)]
        added = np.append(start * ("s" in model.params), rows * ("t" in model.params))
        return [float(count) for count in added] if added.any() else []

    def _longest_visit(self) -> int:
        if self.states is None:
            return 0
        starts = np.flatnonzero(np.diff(self.states, prepend=-2))
        visits = np.diff(starts, append=len(self.states))
        return int(visits[self.states[starts] >= 0].max(initial=0))

    def _start_emissions(self) -> _birdsong.Emissions:
        """The attributes that were given, and a rough fit for the others."""
        model, states = self.model, self.model._states()
        given = {
            name: getattr(model, name)
            for letter, name in model._LETTERS.items()
            if letter in self.kept
        }
        if len(given) < len(model._LETTERS):
            # Labels tell the states apart, so one state's fit can serve for all.
            count = states if self.states is None else 1
            recipe = model._recipe(model._blank(count))._replace(
                start=uniform(count),
                transitions=uniform(count, count),
                is_logistic=False,
                durations=[],
                covariates_on=[],
            )
            limits = Limits(10, None, model._variance_floors())
            search = None, self.seed, True
            (_, rough), _ = _birdsong.Model(recipe).race(
                self.emitted, self.lengths, limits, search, self.progress
            )
            model._store_emissions(
                rough.select([state % count for state in range(states)])
            )
            model._spread_as(self.emitted)
            vars(model).update(given)
        return model._emissions()

    def _finished(self, report: "_Report") -> Fittable:
        model = self.model
        if report["floored"] and not model._variance_floors():
            warn(
                f"a variance of the states {report['floored']} collapsed onto a few frames,"
                " so the likelihood has no maximum; give a floor, such as min_covar"
            )
        if report["starved"]:
            warn(f"the states {report['starved']} got too few frames to be estimated")
        if not report["converged"] and model.n_iter is None:
            warn(f"the fit did not converge: {report['stop']}")
        history = report["log_likelihoods"]
        model._monitor = Monitor(
            report["converged"]
            or (model.n_iter is not None and report["updates"] >= model.n_iter),
            report["stop"],
            report["updates"],
            history[:-1] or history,
            report["starts"],
            model.tol,
            model.n_iter,
            model.verbose,
        )
        return model
