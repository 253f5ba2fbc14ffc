"""Groups whole recordings, with no labels."""

from typing import NamedTuple

import numpy as np

from . import _birdsong, _sound
from ._arguments import Singles, optional_whole
from ._feedback import Progress, reporting, warn_of
from ._sound import Sounds
from ._table import Table


class Member(NamedTuple):
    """One clip's place among the clusters.

    Clusters are numbered from 0 for the largest. A `silhouette` near 1 is a sure member.
    `vector` is the point that the clip was clustered as. A clip in which nothing stands
    out of the noise has no cluster, and an empty vector.
    """

    file: str
    cluster: int | None
    silhouette: float
    vector: Singles


def cluster(
    sounds: Sounds,
    rate: int | None = None,
    *,
    count: int | None = None,
    band: tuple[float, float] | None = None,
    channel: int | None = None,
    progress: Progress = False,
) -> Table[Member]:
    """Group clips of one song each into individuals or song types.

    `count` is the number of clusters, if it is known. The rest is as in `train`.
    """
    clips, count = _sound.many(sounds, rate), optional_whole("count", count, 1)
    _sound.check_use(clips, rate, channel)
    edges = None if band is None else tuple(band)
    with reporting(progress) as show:
        members, notes = _birdsong.cluster(clips, count, edges, channel, show)
    warn_of(notes)
    return Table(Member, members)


def vectors(
    sounds: Sounds,
    rate: int | None = None,
    *,
    band: tuple[float, float] | None = None,
    channel: int | None = None,
    progress: Progress = False,
) -> tuple[list[str], Singles]:
    """The names of the clips that hold a sound, and a row of numbers for each.

    These are the points of `cluster`, for a method of your own. They are learned from the
    clips, so only those of one call can be compared.
    """
    members = cluster(
        sounds, rate, count=1, band=band, channel=channel, progress=progress
    )
    heard = [member for member in members if member.cluster is not None]
    return [member.file for member in heard], np.stack(
        [member.vector for member in heard]
    )
