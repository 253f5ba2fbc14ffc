"""Models and sounds that several tests use."""

import numpy as np

from birdsong import dsp, hmm

RATE = 24_000
KINDS = ["diag", "spherical", "full", "tied"]
# Each of hmmlearn's classes, with each kind of covariance.
CASES = [
    *[("GaussianHMM", {"covariance_type": kind}) for kind in KINDS],
    *[("GMMHMM", {"covariance_type": kind, "n_mix": 2}) for kind in KINDS],
    ("PoissonHMM", {}),
    ("CategoricalHMM", {}),
]
STATES, COLUMNS = 3, 4


def covariances(rng, kind, count):
    roots = rng.normal(size=(count, COLUMNS, 2 * COLUMNS))
    full = roots @ roots.transpose(0, 2, 1) / (2 * COLUMNS)
    diagonal = rng.uniform(0.5, 2, (count, COLUMNS))
    return {
        "diag": diagonal,
        "spherical": diagonal[:, 0],
        "full": full,
        "tied": full[0],
    }[kind]


def random_model(library, name, arguments, seed=0, **more):
    """The same parameters in hmmlearn's class or in ours."""
    rng = np.random.default_rng(seed)
    model = getattr(library, name)(STATES, **arguments, **more)
    model.startprob_ = rng.dirichlet(np.ones(STATES))
    model.transmat_ = 0.7 * np.eye(STATES) + 0.3 * rng.dirichlet(
        np.ones(STATES), STATES
    )
    kind = arguments.get("covariance_type")
    if name == "GaussianHMM":
        model.means_ = rng.normal(0, 1.5, (STATES, COLUMNS))
        model.covars_ = covariances(rng, kind, STATES)
    elif name == "GMMHMM":
        model.weights_ = rng.dirichlet([8, 8], STATES)
        model.means_ = rng.normal(0, 2, (STATES, 2, COLUMNS))
        model.covars_ = np.stack([covariances(rng, kind, 2) for _ in range(STATES)])
    elif name == "PoissonHMM":
        model.lambdas_ = rng.uniform(1, 12, (STATES, COLUMNS))
    else:
        model.emissionprob_ = rng.dirichlet(np.full(6, 0.7), STATES)
    return model


def two_levels(**arguments):
    model = hmm.GaussianHMM(2, **arguments)
    model.startprob_, model.transmat_ = [0.6, 0.4], [[0.9, 0.1], [0.2, 0.8]]
    model.means_, model.covars_ = [[0.0], [3.0]], [[1.0], [0.5]]
    return model


# The pitch at the start, the middle and the end of each kind of call.
CALLS = {
    "rise": [2000, 2800, 4000],
    "fall": [7000, 6000, 4500],
    "arch": [1200, 1900, 1200],
}


def song(labels, seed, gap=0.25):
    """Calls in faint noise, and their marks."""
    rng = np.random.default_rng(seed)
    parts, marks = [np.zeros(RATE // 2)], []
    for label in labels:
        frames = rng.integers(36, 44)
        pitch = np.interp(
            np.linspace(0, 2, frames), range(3), CALLS[label]
        ) * rng.uniform(0.98, 1.02)
        volume = 0.3 * np.minimum(1, 6 * np.hanning(frames) ** 0.5)
        start = sum(map(len, parts)) / RATE
        marks.append((start, start + frames / 200, label))
        parts += [
            dsp.synthesise(pitch, volume, 200, RATE),
            np.zeros(int(RATE * gap * rng.uniform(1, 1.5))),
        ]
    samples = np.concatenate([*parts, np.zeros(RATE // 2)])
    return samples + rng.normal(0, 0.003, len(samples)), marks
