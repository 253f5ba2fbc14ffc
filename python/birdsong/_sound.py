"""Sound as paths or as arrays."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _birdsong
from ._arguments import Singles, numbers, optional_whole, singles, whole
from ._feedback import warn_of

Path = str | os.PathLike[str]
# A file, an array whose rate is given beside it, or a pair of an array and its rate.
Sound = Path | ArrayLike | tuple[ArrayLike, int]
Sounds = Sound | Iterable[Sound]
NativeSound = Path | tuple[str, Singles, int]

# The integer types in which audio is stored: their silence, and their full scale.
_PCM = {"uint8": (128, 2**7), "int16": (0, 2**15), "int32": (0, 2**31)}


def mono(name: str, samples: ArrayLike) -> Singles:
    """Samples of one channel, with full scale at 1."""
    array = numbers(name, samples)
    if array.ndim == 2 and 1 in array.shape:
        array = array.reshape(-1)
    if array.ndim == 2:
        raise ValueError(
            f"{name} has shape {array.shape}; give one channel, or their mean"
        )
    if array.dtype.name in _PCM:
        silence, scale = _PCM[array.dtype.name]
        array = (array.astype(np.float32) - silence) / scale
    return singles(name, array)


def sample_rate(rate: Any) -> int:
    """Samples per second."""
    return whole("the rate of the samples", rate, 1)


def is_path(sound: object) -> bool:
    """Whether it names a file or a folder."""
    return isinstance(sound, (str, os.PathLike))


def _is_number(value: object) -> bool:
    return isinstance(value, (int, float, np.number))


def _has_rate(sound: Any) -> bool:
    is_pair = isinstance(sound, tuple) and len(sound) == 2
    return is_pair and _is_number(sound[1]) and not _is_number(sound[0])


def one(sound: Any, rate: int | None, name: str = "samples") -> NativeSound:
    """One sound for Rust. `name` stands for an array in messages and results."""
    if is_path(sound):
        return os.fsdecode(sound)
    samples, rate = sound if _has_rate(sound) else (sound, rate)
    return name, mono(name, samples), sample_rate(rate)


def many(sounds: Any, rate: int | None, name: str = "samples") -> list[NativeSound]:
    """One sound or several. An array is always one."""
    is_array = hasattr(sounds, "dtype") and sounds.dtype.kind in "biufc"
    if (
        is_path(sounds)
        or is_array
        or _has_rate(sounds)
        or not isinstance(sounds, Iterable)
    ):
        return [one(sounds, rate, name)]
    each = list(sounds)
    if each and _is_number(each[0]):
        return [one(each, rate, name)]
    return [one(sound, rate, f"{name}[{index}]") for index, sound in enumerate(each)]


def check_use(sounds: list[NativeSound], rate: int | None, channel: int | None) -> None:
    """Refuse a rate that no array needs, and a channel that no file needs."""
    if not sounds:
        return
    if rate is not None and all(map(is_path, sounds)):
        raise ValueError("rate is for arrays; a file states its own")
    if optional_whole("channel", channel, 1) and not any(map(is_path, sounds)):
        raise ValueError("channel is for files; an array is one channel")


def read_audio(
    path: Path, rate: int | None = None, *, channel: int | None = None
) -> tuple[Singles, int]:
    """Read a recording as mono samples, and return them with their rate.

    `rate` resamples it. `channel` counts from 1, and by default all are mixed.
    """
    rate, channel = (
        optional_whole("rate", rate, 1),
        optional_whole("channel", channel, 1),
    )
    samples, rate, notes = _birdsong.read_audio(path, rate, channel)
    warn_of(notes)
    return samples, rate


def write_wav(path: Path, samples: ArrayLike, rate: int) -> None:
    """Write mono samples as a WAV file, in place of any file that is there."""
    _birdsong.write_wav(path, mono("samples", samples), sample_rate(rate))
