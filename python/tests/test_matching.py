"""Time warping beside dtaidistance, and the edit distance beside a plain recursion."""

import functools
import math

import numpy as np
import pytest
from dtaidistance import dtw as peer
from dtaidistance import dtw_barycenter, dtw_ndim
from numpy.testing import assert_allclose
from support import RATE, song

from birdsong import dsp, dtw, edit


def walks(*shape):
    rng = np.random.default_rng(0)
    return [
        rng.normal(size=(rng.integers(20, 40), *shape)).cumsum(axis=0)
        for _ in range(40)
    ]


@pytest.mark.parametrize("radius", [None, 3])
@pytest.mark.parametrize(("shape", "other"), [((), peer), ((3,), dtw_ndim)])
def test_distances_are_dtaidistances(radius, shape, other):
    series = walks(*shape)
    expected = np.array(
        [
            [
                other.distance_fast(
                    a, b, window=radius and radius + 1, use_pruning=False
                )
                for b in series
            ]
            for a in series
        ]
    )
    assert_allclose(dtw.distance_matrix(series, radius=radius), expected)
    assert dtw.distance(series[0], series[1], radius=radius) == pytest.approx(
        expected[0, 1]
    )
    found, path = dtw.align(series[0], series[1], radius=radius)
    along = np.linalg.norm(series[0][path[:, 0]] - series[1][path[:, 1]])
    assert (found, along) == pytest.approx((expected[0, 1],) * 2)


def test_an_asymmetric_matrix_goes_from_row_to_column():
    series = [one[:20] for one in walks()[:3]]
    found = dtw.distance_matrix(series, factor_of_two=True)
    assert (
        found[0, 1]
        == dtw.distance(series[0], series[1], factor_of_two=True)
        != found[1, 0]
    )


def test_nearest_search_and_barycentre():
    query, *series = walks()
    distances = np.array([peer.distance(query, one) for one in series])
    assert [one.candidate for one in dtw.nearest(query, series, 3)] == list(
        distances.argsort()[:3]
    )
    assert dtw.search([5, 7, 6], [0, 0, 5, 7, 7, 6, 0]) == [(2, 6, 0)]
    expected = query
    for _ in range(3):
        expected = dtw_barycenter.dba(series, expected)
    assert_allclose(dtw.barycentre(series, query, max_rounds=3), expected)


def test_levenshtein():
    assert edit.distance("kitten", "sitting") == 3
    changes = [one for one in edit.trace(["a", 1, "c"], ["a", "c"]) if one.cost]
    assert changes == [("delete", 1, 2, 1, 1, 1)]


def test_runs_by_a_function_of_the_user():
    def cost(old, new):
        return abs(sum(old) - sum(new)) + 0.1 * abs(len(old) - len(new))

    @functools.cache
    def least(old, new):
        sizes = [(0, 1), (1, 0), (1, 1), (1, 2), (1, 3), (2, 1), (3, 1)]
        ways = [
            cost(old[:a], new[:b]) + least(old[a:], new[b:])
            for a, b in sizes
            if a <= len(old) and b <= len(new)
        ]
        return min(ways, default=0)

    first, second = (6, 1, 2, 1, 5), (2, 2, 2, 4, 3)
    assert edit.distance(first, second, cost, max_run=3) == pytest.approx(
        least(first, second)
    )
    operations = [one.operation for one in edit.trace(first, second, cost, max_run=3)]
    assert operations == ["fragment", "consolidate", "substitute"]
    with pytest.raises(ZeroDivisionError):
        edit.distance("a", "b", lambda old, new: 1 / 0)


def test_notes_are_compared_in_any_key():
    rising = [edit.Note(20, 2000, 0.02), edit.Note(5), edit.Note(10, 3000)]
    broken = [
        edit.Note(10, 4000, 0.02),
        edit.Note(10, 4000 * 2**0.2, 0.02),
        *rising[1:],
    ]
    assert edit.distance(rising, broken, "squared") == pytest.approx(0, abs=1e-9)
    assert edit.trace(rising, broken, "squared")[0].operation == "fragment"
    assert edit.distance(rising, broken, "squared", max_run=1) == pytest.approx(20)


def test_notes_of_a_song():
    first, rest, last = edit.notes(dsp.pitch(song(["rise", "fall"], 0)[0], RATE))
    assert rest.pitch_hz is None
    assert (first.pitch_hz, last.pitch_hz) == pytest.approx((2000, 7000), rel=0.06)
    octaves = first.slope * first.frames + first.curve * first.frames**2
    assert octaves == pytest.approx(math.log2(4000 / 2000), abs=0.1)
