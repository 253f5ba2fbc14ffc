"""The edit distance, with fragmentation and consolidation.

Fragmentation turns one item into a run of several, and consolidation a run into one.
`cost` says what each edit costs:

- None: inserting, deleting or changing any hashable item costs 1, and there are no runs.
- A function of two slices, that which is replaced and that which replaces it. One may be
  empty, and one may hold up to `max_run` items. Infinity forbids the edit.
- "rhythm", "absolute" or "squared", for `Note`s: they differ in length, or in the shape
  of their pitch too. None depends on the key, and the unit is one mismatched frame.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from . import _birdsong
from ._arguments import floats, optional_whole, whole
from ._table import Table
from .dsp import Tracks

__all__ = ["Edit", "Note", "distance", "notes", "trace"]

Cost = Callable[[Any, Any], float] | str | None


class Note(NamedTuple):
    """A note, or a rest if it has no pitch.

    It begins at `pitch_hz`, and t frames later is `slope` t + `curve` t² octaves higher.
    """

    frames: int
    pitch_hz: float | None = None
    slope: float = 0.0
    curve: float = 0.0
    volume: float = 1.0


class Edit(NamedTuple):
    """`first[start:end]` becomes `second[new_start:new_end]`.

    The operation is "delete", "insert", "substitute", "fragment" or "consolidate".
    """

    operation: str
    start: int
    end: int
    new_start: int
    new_end: int
    cost: float


def distance(
    first: Sequence[Any],
    second: Sequence[Any],
    cost: Cost = None,
    *,
    max_run: int | None = None,
) -> float:
    """The least cost of turning `first` into `second`.

    `max_run` is the most items in a run: by default 1 for a function, and 5 for notes.
    """
    return _compare(first, second, cost, max_run, traced=False)[0]


def trace(
    first: Sequence[Any],
    second: Sequence[Any],
    cost: Cost = None,
    *,
    max_run: int | None = None,
) -> Table[Edit]:
    """The edits that give `distance`. They cover every item of both sequences once."""
    return Table(Edit, _compare(first, second, cost, max_run, traced=True)[1])


def notes(tracks: Tracks) -> Table[Note]:
    """Cut the tracks of `dsp.pitch` into notes, with rests between them."""
    each = (
        floats(name, getattr(tracks, name)) for name in ("pitch_hz", "volume", "cost")
    )
    return Table(Note, _birdsong.segment_notes(*each))


def _compare(
    first: Sequence[Any],
    second: Sequence[Any],
    cost: Cost,
    max_run: int | None,
    traced: bool,
) -> tuple[float, list[Any]]:
    max_run = optional_whole("max_run", max_run, 1)
    if isinstance(cost, str):
        tunes = [[_checked(note) for note in tune] for tune in (first, second)]
        return _birdsong.edit_notes(tunes[0], tunes[1], cost, max_run, traced)
    if cost is not None:

        def of_runs(old: tuple[int, int], new: tuple[int, int]) -> float:
            return cost(first[slice(*old)], second[slice(*new)])

        return _birdsong.edit_by(
            [len(first), len(second)], of_runs, max_run or 1, traced
        )
    if max_run not in (None, 1):
        raise ValueError("max_run needs a cost that says what a run costs")
    known: dict[Any, int] = {}
    symbols = [
        [known.setdefault(item, len(known)) for item in one] for one in (first, second)
    ]
    return _birdsong.edit_symbols(symbols[0], symbols[1], traced)


def _checked(note: Any) -> Note:
    if not isinstance(note, Note):
        raise TypeError(f"a cost by name compares Notes, and {note!r} is none")
    return note._replace(frames=whole("a note's frames", note.frames, 1))
