"""What a model's methods return."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from numpy.typing import ArrayLike

from .. import _birdsong
from .._arguments import Floats, whole


class Estimate(NamedTuple):
    """A parameter, with its standard error and the ends of its interval.

    One that is fixed, or lies on the edge of its range, has no standard error.
    """

    name: str
    value: float
    standard_error: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Monitor:
    """How a fit went.

    Attributes:
        converged: As in hmmlearn, this is also true if the steps of `n_iter` were made.
        stop: Why it stopped, in words.
        iter: The steps of EM. After a race, those of all its starts.
        history: The log-likelihood before each step of plain EM, or after a race.
        starts: After a race, how many starts reached the maximum, and how many ran. If
            0 or 1 did, a higher one may exist.
        tol: The model's argument.
        n_iter: The model's argument.
        verbose: The model's argument.
    """

    converged: bool
    stop: str
    iter: int
    history: list[float]
    starts: tuple[int, int] | None
    tol: float | None
    n_iter: int | None
    verbose: bool


class Filter:
    """The belief about the present state, given the frames so far.

    `BaseHMM.filter` makes one. Later changes to the model do not reach it.
    """

    def __init__(
        self,
        native: _birdsong.Filter,
        frames: Callable[[ArrayLike, ArrayLike | None], Floats],
    ) -> None:
        self._native, self._frames = native, frames

    def push(self, X: ArrayLike, *, covariates: ArrayLike | None = None) -> Floats:
        """Take the next frames, and return the probability of each state after each."""
        return self._native.push(self._frames(X, covariates))

    def forecast(self, steps: int) -> Floats:
        """The probability of each state (column) at each of the next frames (row)."""
        return self._native.forecast(whole("steps", steps))

    @property
    def log_likelihood(self) -> float:
        """The log-likelihood that a sequence begins with the frames so far."""
        return self._native.log_likelihood()


def as_text(estimates: Sequence[Estimate], level: float) -> str:
    """A table with a line for each parameter."""
    width = max(len(name) for name in ["parameter", *(one.name for one in estimates)])
    titles = ["value", "std. error", f"{level:.0%} from", "to"]
    rows = [["parameter", *titles]]
    rows += [
        [name, *("" if x is None else f"{x:.5g}" for x in rest)]
        for name, *rest in estimates
    ]
    lines = (
        name.ljust(width) + "".join(f"{cell:>13}" for cell in rest)
        for name, *rest in rows
    )
    return "\n".join(line.rstrip() for line in lines)
