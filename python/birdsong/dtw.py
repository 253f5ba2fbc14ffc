"""Dynamic time warping.

A series has one value or one row for each item, and series may differ in length. As in
dtaidistance and tslearn, a distance is the square root of the summed squared differences.

Paths are free, unless one of two limits is given. `radius` keeps paired positions that
far apart at most, plus the difference in length: tslearn's Sakoe-Chiba radius, and one
less than dtaidistance's window. `factor_of_two` lets the second series run at between
half and twice the speed of the first, with one pair for each item of the first.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import _birdsong
from ._arguments import Floats, Integers, finite, optional_whole, shaped, table, whole
from ._feedback import Progress, reporting
from ._table import Table

__all__ = [
    "Alignment",
    "Match",
    "Neighbour",
    "align",
    "barycentre",
    "distance",
    "distance_matrix",
    "nearest",
    "search",
]


class Alignment(NamedTuple):
    """A cheapest path, with a row for each pair of positions."""

    distance: float
    path: Integers


class Match(NamedTuple):
    """The stretch `series[start:end]`, and its distance from a template."""

    start: int
    end: int
    distance: float


class Neighbour(NamedTuple):
    """The place of a series among the candidates, and its distance from a query."""

    candidate: int
    distance: float


def _items(name: str, series: ArrayLike) -> Floats:
    return finite(name, table(name, series))


def _values(name: str, series: ArrayLike) -> Floats:
    return finite(name, shaped(name, series, None))


def _rows(series: Iterable[ArrayLike]) -> Iterable[ArrayLike]:
    # A DataFrame would give the names of its columns.
    return np.asarray(series) if hasattr(series, "columns") else series


def _limits(radius: int | None, factor_of_two: bool) -> tuple[int | None, bool]:
    return optional_whole("radius", radius), bool(factor_of_two)


def distance(
    first: ArrayLike,
    second: ArrayLike,
    *,
    radius: int | None = None,
    factor_of_two: bool = False,
) -> float:
    """The distance of the cheapest path, in memory linear in the lengths."""
    pair = _items("first", first), _items("second", second)
    return _birdsong.dtw_distance(*pair, _limits(radius, factor_of_two))


def align(
    first: ArrayLike,
    second: ArrayLike,
    *,
    radius: int | None = None,
    factor_of_two: bool = False,
) -> Alignment:
    """The cheapest path, and its distance."""
    pair = _items("first", first), _items("second", second)
    found, path = _birdsong.dtw_align(*pair, _limits(radius, factor_of_two))
    return Alignment(found, np.array(path, dtype=np.int64))


def distance_matrix(
    series: Iterable[ArrayLike],
    *,
    radius: int | None = None,
    factor_of_two: bool = False,
    progress: Progress = False,
) -> Floats:
    """The distance from each series (row) to each (column), on all cores."""
    each = [_items(f"series {index}", one) for index, one in enumerate(_rows(series))]
    with reporting(progress) as show:
        return _birdsong.dtw_matrix(each, _limits(radius, factor_of_two), show)


def search(
    template: ArrayLike,
    series: ArrayLike,
    count: int = 1,
    *,
    factor_of_two: bool = False,
) -> Table[Match]:
    """The `count` stretches of a series that are nearest to a template and do not overlap."""
    pair = _items("template", template), _items("series", series)
    found = _birdsong.dtw_search(
        *pair, whole("count", count, 1), _limits(None, factor_of_two)
    )
    return Table(Match, found)


def nearest(
    query: ArrayLike,
    candidates: Iterable[ArrayLike],
    count: int = 1,
    *,
    radius: int | None = None,
) -> Table[Neighbour]:
    """The `count` series of single values that are nearest to a query, nearest first."""
    each = [
        _values(f"candidate {index}", one)
        for index, one in enumerate(_rows(candidates))
    ]
    count, limits = whole("count", count, 1), _limits(radius, False)
    return Table(
        Neighbour, _birdsong.dtw_nearest(_values("query", query), each, count, limits)
    )


def barycentre(
    series: Iterable[ArrayLike],
    start: ArrayLike,
    *,
    radius: int | None = None,
    max_rounds: int = 30,
) -> Floats:
    """The average of series of single values, by DBA. It is as long as `start`."""
    each = [_values(f"series {index}", one) for index, one in enumerate(_rows(series))]
    rounds, limits = whole("max_rounds", max_rounds, 1), _limits(radius, False)
    return _birdsong.dtw_barycentre(each, _values("start", start), rounds, limits)
