"""Checks a user's numbers and arrays, and puts them in the form that Rust takes."""

import operator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Integers = NDArray[np.int64]

LARGEST = 2**31 - 1


def whole(name: str, value: Any, low: int = 0, high: int = LARGEST) -> int:
    """An integer within a range. A float will do if it is whole."""
    is_whole_float = (
        isinstance(value, (float, np.floating)) and float(value).is_integer()
    )
    try:
        number = int(value) if is_whole_float else operator.index(value)
    except TypeError:
        number = low - 1
    if not low <= number <= high:
        raise ValueError(
            f"{name} is {value}, but must be a whole number from {low} to {high}"
        )
    return number


def optional_whole(name: str, value: Any, low: int = 0) -> int | None:
    """As `whole`, but None passes."""
    return None if value is None else whole(name, value, low)


def numbers(name: str, values: ArrayLike) -> NDArray[Any]:
    """Real numbers of any type. Masked values, None and pandas' NA become NaN."""
    try:
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(np.float64), np.nan)
        array = np.asarray(values)
        if array.dtype.kind == "O" and hasattr(values, "to_numpy"):
            array = values.to_numpy(dtype=np.float64, na_value=np.nan)
        elif array.dtype.kind == "O":
            array = array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} is not an array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}")
    return array


def floats(name: str, values: ArrayLike) -> Floats:
    """Aligned doubles in C order. An array that is so already is not copied."""
    array = np.asarray(numbers(name, values), dtype=np.float64, order="C")
    return array if array.flags.aligned else array.copy()


def table(name: str, values: ArrayLike) -> Floats:
    """A row for each frame. A series of single values becomes one column."""
    array = floats(name, values)
    if array.ndim not in (1, 2) or array.size == 0:
        raise ValueError(
            f"{name} has shape {array.shape}, but needs one or two dimensions and a value"
        )
    return array.reshape(len(array), -1)


def shaped(name: str, values: ArrayLike, *shape: int | None) -> Floats:
    """An array of this shape, in which None stands for any size but 0."""
    array = floats(name, values)
    if array.ndim != len(shape) or any(
        size == 0 or wanted not in (None, size)
        for size, wanted in zip(array.shape, shape)
    ):
        wanted = ", ".join("any" if size is None else str(size) for size in shape)
        raise ValueError(
            f"{name} has shape {array.shape}, but must have shape ({wanted})"
        )
    return array


def finite(name: str, array: NDArray[Any]) -> NDArray[Any]:
    """The array, unless it holds NaN or infinity."""
    if not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(array))[0]
        raise ValueError(f"{name} holds {array[tuple(place)]} at index {place[0]}")
    return array


def singles(name: str, values: ArrayLike) -> Singles:
    """A finite series in single precision."""
    array = numbers(name, values)
    if array.ndim != 1:
        raise ValueError(f"{name} has shape {array.shape}, but must have one dimension")
    with np.errstate(over="ignore"):
        return finite(name, np.require(array, np.float32, ["C", "A"]))
