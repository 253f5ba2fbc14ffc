"""Recognise bird song from a few examples, and model any sequence.

`train` and `load` give a `Model` that identifies, spots or transcribes. The modules
`hmm`, `dtw`, `edit` and `dsp` are useful alone.
"""

from . import dsp, dtw, edit, hmm
from ._birdsong import __version__
from ._cluster import Member, cluster, vectors
from ._feedback import BirdsongWarning
from ._model import Candidate, Event, Model, Stream, WindowScore, load
from ._sound import read_audio, write_wav
from ._table import Table
from ._train import train

__all__ = [
    "BirdsongWarning",
    "Candidate",
    "Event",
    "Member",
    "Model",
    "Stream",
    "Table",
    "WindowScore",
    "__version__",
    "cluster",
    "dsp",
    "dtw",
    "edit",
    "hmm",
    "load",
    "read_audio",
    "train",
    "vectors",
    "write_wav",
]
