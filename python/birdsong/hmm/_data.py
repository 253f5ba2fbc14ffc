"""Checks the frames, lengths, states and seeds that a method is given."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arguments import Floats, Integers, floats, table, whole

RandomState = int | np.random.RandomState | np.random.Generator | None


def _integers(name: str, values: ArrayLike, low: int, high: int) -> Integers:
    array = floats(name, values).reshape(-1)
    is_bad = ~((array >= low) & (array <= high) & (array == np.floor(array)))
    if is_bad.any():
        raise ValueError(
            f"{name} holds {array[is_bad][0]:g}, but must hold whole numbers from {low} to {high}"
        )
    return array.astype(np.int64)


def lengths_of(lengths: ArrayLike | None, frames: int) -> list[int]:
    """The length of each sequence."""
    if lengths is None:
        return [frames]
    each: list[int] = _integers("lengths", lengths, 1, frames).tolist()
    if sum(each) != frames:
        raise ValueError(f"lengths add up to {sum(each)}, but X has {frames} frames")
    return each


def states_of(states: ArrayLike, frames: int, count: int) -> Integers:
    """The state of each frame, or -1."""
    each = _integers("states", states, -1, count - 1)
    if len(each) != frames:
        raise ValueError(f"there are {len(each)} states, but X has {frames} frames")
    return each


def covariates_of(
    covariates: ArrayLike | None, frames: int, count: int
) -> Floats | None:
    """The covariates as a row for each frame, checked against the model's number."""
    if covariates is None:
        if count:
            raise ValueError(
                f"the model has {count} covariates; give them with covariates="
            )
        return None
    rows = table("covariates", covariates)
    if rows.shape != (frames, count):
        raise ValueError(
            f"covariates has shape {rows.shape}, but there are {frames} frames and the"
            f" model has {count} covariates"
        )
    return rows


def with_covariates(frames: Floats, covariates: ArrayLike | None, count: int) -> Floats:
    """Frames as Rust takes them, each followed by its covariates."""
    rows = covariates_of(covariates, len(frames), count)
    return frames if rows is None else np.concatenate([frames, rows], axis=1)


def seed_of(random_state: Any) -> int:
    """As in scikit-learn, None draws from NumPy's global generator."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int((random_state or np.random).randint(2**31 - 1))
    return whole("random_state", random_state, 0, 2**64 - 1)
