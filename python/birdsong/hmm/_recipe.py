"""What Rust is given to build a model, and to fit it."""

from collections.abc import Sequence
from typing import NamedTuple

from .. import _birdsong
from .._arguments import Floats


class Constraints(NamedTuple):
    """`frozen` is for the start and for the transitions, and `prior` for the emissions."""

    fixed: list[tuple[str, float]]
    shared: list[list[str]]
    frozen: tuple[bool, bool] = (False, False)
    prior: _birdsong.Emissions | None = None


class Recipe(NamedTuple):
    """A whole model.

    `transitions` is a matrix, or if `is_logistic` a row of coefficients for each of its
    cells. Without `constraints`, transitions of probability zero have no names.
    """

    emissions: _birdsong.Emissions
    start: Floats
    transitions: Floats
    is_logistic: bool
    durations: Sequence[_birdsong.Duration]
    stationary: bool
    covariates: int
    covariates_on: list[str]
    slopes: list[tuple[str, float]]
    constraints: Constraints | None
    cache: _birdsong.ChainCache


class Limits(NamedTuple):
    """The `tolerance` is in nats a frame. None stands for Rust's default."""

    max_iterations: int | None
    tolerance: float | None
    variance_floors: list[float]


class Updates(NamedTuple):
    """Which emission parameters plain EM changes, and the weights of its priors."""

    means: bool
    variances: bool
    weights: bool
    pseudo_counts: list[float]
    relevance: float
