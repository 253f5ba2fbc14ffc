"""How long a visit to a state lasts."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from .. import _birdsong
from .._arguments import Floats, floats, shaped

# A free pmf starts with a weight for this many lengths, and a geometric tail after them.
_FERGUSON_FRAMES = 50


class Duration:
    """The distribution of a visit's length, in frames.

    Args:
        kind: "geometric", "poisson", "negative_binomial", "gamma", "log_normal",
            "gaussian", "csdm" or "extended_csdm". For "ferguson", see `from_pmf`.
        mean: The mean length.
        sigma: Its standard deviation, which the first two kinds do not take. Some kinds
            only come near it.
    """

    def __init__(self, kind: str, mean: float, sigma: float | None = None) -> None:
        if kind == "ferguson":
            raise ValueError("a ferguson duration is made by Duration.from_pmf")
        self._native = _birdsong.Duration.of_kind(kind, mean, sigma or _wide(mean))
        if (sigma is None) != (kind in ("geometric", "poisson")) or sigma == 0:
            needs = "needs a sigma above 0" if not sigma else "takes no sigma"
            raise ValueError(f"a {kind} duration {needs}")

    @classmethod
    def from_pmf(cls, weights: ArrayLike, tail: float = 0.0) -> "Duration":
        """A Ferguson stack, with a weight for each length from one frame up.

        With a `tail` above 0, the last weight covers all longer visits too, and each of
        those lengths is `tail` times as likely as the one before.
        """
        return wrapped(
            _birdsong.Duration.of_pmf(shaped("weights", weights, None).tolist(), tail)
        )

    @property
    def kind(self) -> str:
        """Its family."""
        return self._native.kind()

    @property
    def mean(self) -> float:
        """The expected number of frames."""
        return self._native.mean()

    @property
    def sigma(self) -> float:
        """The standard deviation of the number of frames."""
        return self._native.sigma()

    def pmf(self, frames: ArrayLike) -> Floats:
        """The probability of lasting exactly each of these numbers of frames."""
        each = floats("frames", frames)
        if not ((each >= 0) & (each < 2**53) & (each == np.floor(each))).all():
            raise ValueError("frames must hold whole numbers, from 0 up")
        found = self._native.pmf(each.astype(np.int64).reshape(-1).tolist())
        return np.array(found).reshape(each.shape)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Duration) and self._state() == other._state()

    def __hash__(self) -> int:
        return hash(self._state())

    def __repr__(self) -> str:
        return f"Duration({self.kind!r}, mean={self.mean:.6g}, sigma={self.sigma:.6g})"

    def _state(self) -> tuple[str]:
        return self._native.__getnewargs__()


Durations = str | Duration | Sequence[str | Duration] | None


def wrapped(native: _birdsong.Duration) -> Duration:
    """The public form of one of Rust's durations."""
    duration = Duration.__new__(Duration)
    duration._native = native
    return duration


def _wide(mean: float) -> float:
    """A sigma that every kind can have, and with which CSDM can last a single frame."""
    return float(0.95 * max(mean * (mean - 1), 0) ** 0.5)


def for_each_state(durations: Durations, count: int) -> list[str | Duration]:
    """The argument `durations` as a list, which is empty if there are none."""
    if durations is None:
        return []
    each = (
        [durations] * count
        if isinstance(durations, (str, Duration))
        else list(durations)
    )
    if len(each) != count or not all(isinstance(one, (str, Duration)) for one in each):
        raise ValueError(
            f"durations must be a kind or a Duration, or a list of {count} of them"
        )
    return each


def to_start_from(duration: str | Duration, longest_visit: int) -> Duration:
    """The duration that was given, or a broad one of a kind that can have this mean."""
    if isinstance(duration, Duration):
        return duration
    mean = max(10.0, longest_visit / 3)
    if duration == "ferguson":
        return Duration.from_pmf(np.ones(_FERGUSON_FRAMES), 1 - 1 / mean)
    return wrapped(_birdsong.Duration.of_kind(duration, mean, _wide(mean)))
