"""Warnings and progress."""

import inspect
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._birdsong import _Notes

Callback = Callable[[str, int, int | None], object]
Progress = bool | Callback


class BirdsongWarning(UserWarning):
    """Something was odd about a file or a fit, and the work went on."""


def warn(message: str) -> None:
    """Warn at the line that called into this package."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").split(".")[0] == "birdsong":
        level, frame = level + 1, frame.f_back
    warnings.warn(message, BirdsongWarning, stacklevel=level)


def warn_of(notes: "_Notes") -> None:
    """Warn of all that a job worked around."""
    for warning in notes["warnings"]:
        warn(warning)
    for failure in notes["failures"]:
        warn(f"left out: {failure}")


@contextmanager
def reporting(progress: Progress) -> Iterator[Callback | None]:
    """The user's callback, or for True one that keeps a line on standard error."""
    if callable(progress) or not progress:
        yield progress if callable(progress) else None
        return
    shown = ""

    def show(stage: str, done: int, total: int | None) -> None:
        nonlocal shown
        line = f"{stage}: {done}" + ("" if total is None else f" of {total}")
        if line != shown:
            print("\r" + line.ljust(len(shown)), end="", file=sys.stderr, flush=True)
            shown = line

    try:
        yield show
    finally:
        if shown:
            print(file=sys.stderr)
