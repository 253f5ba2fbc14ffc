"""Hidden Markov and semi-Markov models.

`GaussianHMM`, `GMMHMM`, `PoissonHMM` and `CategoricalHMM` take the arguments of
hmmlearn's classes, and have their methods and attributes. `HMM` takes any emissions.
`BaseHMM` describes what all of them share.
"""

from ._base import BaseHMM
from ._discrete import CategoricalHMM, PoissonHMM
from ._durations import Duration
from ._gaussian import GMMHMM, GaussianHMM
from ._general import HMM, Emission
from ._parameters import NotFittedError
from ._results import Estimate, Filter, Monitor

__all__ = [
    "GMMHMM",
    "HMM",
    "BaseHMM",
    "CategoricalHMM",
    "Duration",
    "Emission",
    "Estimate",
    "Filter",
    "GaussianHMM",
    "Monitor",
    "NotFittedError",
    "PoissonHMM",
]
