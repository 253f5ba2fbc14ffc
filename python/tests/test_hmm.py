"""What the models have beyond hmmlearn's, against SciPy and sums over all paths."""

import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from sklearn.base import clone
from support import CASES, random_model, two_levels

import birdsong
from birdsong import hmm
from birdsong.hmm import Duration, Emission

SHORT = np.array([0.3, 2.5, 3.1, -0.4, 1.6, 0.1, 2.2])


def densities(values):
    return stats.norm.pdf(np.asarray(values)[:, None], [0, 3], np.sqrt([1, 0.5]))


def assert_sums_over_paths(model, values, prior, **covariates):
    """`prior` gives the probability of a path of `two_levels`."""
    paths = np.array(list(itertools.product([0, 1], repeat=len(values))))
    emitted = np.nan_to_num(densities(values), nan=1)[range(len(values)), paths].prod(
        axis=1
    )
    joint = emitted * [prior(path) for path in paths]
    assert model.score(values, **covariates) == pytest.approx(np.log(joint.sum()))
    assert_allclose(
        model.predict_proba(values, **covariates)[:, 1], joint @ paths / joint.sum()
    )
    assert_array_equal(model.predict(values, **covariates), paths[joint.argmax()])


def chain(start, path):
    return (
        start[path[0]] * np.array([[0.9, 0.1], [0.2, 0.8]])[path[:-1], path[1:]].prod()
    )


def test_a_stationary_start():
    assert_sums_over_paths(
        two_levels(stationary=True), SHORT, lambda path: chain([2 / 3, 1 / 3], path)
    )
    X, _ = two_levels().sample(400, 0)
    fitted = hmm.GaussianHMM(2, stationary=True, random_state=0).fit(X)
    assert_allclose(fitted.startprob_ @ fitted.transmat_, fitted.startprob_)
    assert fitted.n_parameters_ == 6


def test_missing_values():
    values = np.where(np.arange(7) % 3 == 1, np.nan, SHORT)
    assert_sums_over_paths(
        two_levels(missing=True), values, lambda path: chain([0.6, 0.4], path)
    )
    masked = np.ma.masked_array(SHORT, np.isnan(values))
    assert two_levels(missing=True).score(masked) == two_levels(missing=True).score(
        values
    )
    for model in (two_levels(init_params=""), hmm.GaussianHMM(2)):
        with pytest.raises(ValueError, match="frame 1 holds NaN in column 0"):
            model.fit(values)


@pytest.mark.parametrize(("name", "arguments"), CASES, ids=str)
def test_every_class_fits_around_missing_frames(name, arguments):
    X = random_model(hmm, name, arguments).sample(500, 1)[0]
    plain, missing = (
        random_model(hmm, name, arguments, missing=missing, init_params="", n_iter=1)
        for missing in (False, True)
    )
    # Frames that are missing at the end tell the emissions nothing.
    padded = np.vstack([X, np.full((3, X.shape[1]), np.nan)])
    assert missing.score(padded) == pytest.approx(plain.score(X))
    plain.fit(X), missing.fit(padded)
    for attribute in ("means_", "covars_", "lambdas_", "emissionprob_"):
        assert_allclose(
            getattr(missing, attribute, 0), getattr(plain, attribute, 0), atol=1e-9
        )


def test_diagonal_columns_go_missing_one_by_one():
    X = np.random.default_rng(0).normal([1, 5], [1, 2], (300, 2))
    X[::3, 0] = X[1::4, 1] = np.nan
    model = hmm.GaussianHMM(1, missing=True).fit(X)
    assert_allclose(model.means_[0], np.nanmean(X, axis=0))
    assert_allclose(model.covars_[0], np.diag(np.nanvar(X, axis=0)))


def test_durations_weigh_whole_visits():
    model = two_levels(durations=[Duration("poisson", 3), Duration("poisson", 1.5)])
    model.transmat_ = [[0, 1], [1, 0]]
    lengths = [stats.poisson(2, loc=1), stats.poisson(0.5, loc=1)]

    def prior(path):
        *whole, (last, seen) = [
            (state, len(list(run))) for state, run in itertools.groupby(path)
        ]
        visits = np.prod([lengths[state].pmf(frames) for state, frames in whole])
        return [0.6, 0.4][path[0]] * visits * lengths[last].sf(seen - 1)

    assert_sums_over_paths(model, SHORT, prior)
    assert_allclose(model.durations[0].pmf([0, 1, 4]), lengths[0].pmf([0, 1, 4]))


def visits(count=3000):
    model = two_levels(durations=[Duration("gamma", 20, 5), Duration("gamma", 8, 3)])
    model.transmat_ = [[0, 1], [1, 0]]
    return model.sample(count, 0)


@pytest.mark.parametrize(
    "kind",
    [
        "geometric",
        "poisson",
        "negative_binomial",
        "gamma",
        "log_normal",
        "gaussian",
        "csdm",
        "extended_csdm",
        "ferguson",
    ],
)
def test_each_kind_of_duration_is_learned(kind):
    X, states = visits()
    runs = np.array(
        [(state, len(list(run))) for state, run in itertools.groupby(states)]
    )
    means = [runs[runs[:, 0] == state, 1].mean() for state in (0, 1)]
    for labels in (None, states):
        model = hmm.GaussianHMM(2, durations=kind, random_state=0).fit(X, states=labels)
        assert [one.kind for one in model.durations_] == [kind] * 2
        assert [one.mean for one in model.durations_] == pytest.approx(
            means, rel=0.12 if kind == "geometric" else 0.06
        )
        assert pickle.loads(pickle.dumps(model)).score(X) == model.score(X)


def test_a_prior_on_the_transitions_between_visits():
    states = np.repeat([0, 1, 0, 1, 2, 0, 2], 4)
    X = states + np.random.default_rng(0).normal(size=28)
    prior = [[9, 1, 4], [2, 9, 1], [1, 2, 9]]
    model = hmm.GaussianHMM(3, durations="poisson", transmat_prior=prior)
    expected = [[0, 2 / 6, 4 / 6], [2 / 3, 0, 1 / 3], [1 / 2, 1 / 2, 0]]
    assert_allclose(model.fit(X, states=states).transmat_, expected)


def test_a_duration_survives_clone():
    model = hmm.PoissonHMM(2, durations=Duration("csdm", 30, 3), fixed={"rate[0]": 1})
    assert clone(model).get_params() == model.get_params()


def test_covariates_give_the_transitions():
    model, water = two_levels(), np.linspace(-1, 2, 7)
    model.transition_coefficients_ = [[[0, 0], [-1, 2]], [[0.5, -1], [0, 0]]]

    def prior(path):
        switches = special.expit(
            np.where(path[:-1], 0.5 - water[1:], 2 * water[1:] - 1)
        )
        return [0.6, 0.4][path[0]] * np.where(
            np.diff(path), switches, 1 - switches
        ).prod()

    assert_sums_over_paths(model, SHORT, prior, covariates=water)
    assert_allclose(model.given([1]).transmat_[0], special.expit([-1, 1]))
    with pytest.raises(ValueError, match="covariates="):
        model.score(SHORT)

    water = np.random.default_rng(0).normal(size=6000)
    X, _ = model.sample(6000, 0, covariates=water)
    fitted = hmm.GaussianHMM(2, random_state=0).fit(X, covariates=water)
    assert_allclose(
        fitted.transition_coefficients_, model.transition_coefficients_, atol=0.25
    )
    # A new fit without them is a plain model again.
    assert not hasattr(fitted.fit(X), "transition_coefficients_")


def test_covariates_on_a_duration():
    parts = []
    for warmth in (-1, 0, 1):
        model = two_levels(
            durations=[
                Duration("gamma", 15 * np.exp(0.5 * warmth), 3),
                Duration("gamma", 8, 2),
            ]
        )
        model.transmat_ = [[0, 1], [1, 0]]
        parts.append(model.sample(800, warmth + 1)[0])
    X, lengths, warmth = np.vstack(parts), [800] * 3, np.repeat([-1, 0, 1], 800)
    fitted = hmm.GaussianHMM(
        2, durations="gamma", covariates_on="duration[*].mean", random_state=0
    )
    fitted.fit(X, lengths, covariates=warmth)
    low = fitted.means_.argmin()
    assert fitted.slopes_[f"duration[{low}].mean.slope[0]"] == pytest.approx(
        0.5, abs=0.08
    )
    assert fitted.given([1]).durations_[low].mean == pytest.approx(
        15 * np.exp(0.5), rel=0.1
    )
    apart = sum(fitted.given([own]).score(part) for own, part in zip((-1, 0, 1), parts))
    assert fitted.score(X, lengths, covariates=warmth) == pytest.approx(apart)
    assert fitted.monitor_.history[-1] == pytest.approx(apart)


def test_labelled_training_counts_what_the_labels_say():
    X, states = two_levels().sample(500, 0)
    states = 1 - states
    model = hmm.GaussianHMM(2).fit(X, states=states)
    assert_allclose(model.means_[:, 0], [X[states == state].mean() for state in (0, 1)])
    assert model.transmat_[0, 1] == pytest.approx(states[1:][states[:-1] == 0].mean())
    few = np.where(np.arange(500) % 25 == 0, states, -1)
    assert (hmm.GaussianHMM(2).fit(X, states=few).predict(X) == states).mean() > 0.95


@pytest.mark.parametrize("kind", ["diag", "tied"])
def test_labelled_mixtures_part_their_components(kind):
    rng = np.random.default_rng(0)
    states = np.repeat([0, 1], 400)
    X = rng.choice([-4, 4], 800) * (1 + states) + rng.normal(size=800)
    means = (
        hmm.GMMHMM(2, 2, covariance_type=kind, random_state=0)
        .fit(X, states=states)
        .means_
    )
    assert_allclose(np.sort(means[..., 0]), [[-4, 4], [-8, 8]], atol=0.3)


def test_the_filter_is_the_last_posterior_of_each_beginning():
    model, live = two_levels(), two_levels().filter()
    with pytest.raises(ValueError, match="frame 1 holds NaN"):
        live.push([0, np.nan])
    found = np.vstack([live.push(SHORT[:3]), live.push(SHORT[3:])])
    assert_allclose(
        found, [model.predict_proba(SHORT[: end + 1])[-1] for end in range(7)]
    )
    assert live.log_likelihood == pytest.approx(model.score(SHORT))
    assert_allclose(
        live.forecast(2)[1], found[-1] @ np.linalg.matrix_power(model.transmat_, 2)
    )
    below = model.startprob_ @ stats.norm.cdf(SHORT[0], [0, 3], np.sqrt([1, 0.5]))
    assert model.pseudo_residuals(SHORT)[0] == pytest.approx(stats.norm.ppf(below))


def test_standard_errors_and_the_summary():
    counts = np.random.default_rng(0).poisson(7, 400)
    model = hmm.PoissonHMM(1).fit(counts)
    rate = (
        model.estimates(counts, level=0.9).to_pandas().set_index("name").loc["rate[0]"]
    )
    error = np.sqrt(counts.mean() / 400)
    assert (rate.value, rate.standard_error) == pytest.approx(
        (counts.mean(), error), rel=1e-4
    )
    assert rate.high == pytest.approx(
        rate.value * np.exp(1.64485 * error / rate.value), rel=1e-5
    )
    assert f"{model.aic(counts):.2f}" in model.summary(counts)
    assert f"{error:.5g}" in model.summary(counts)
    assert "no standard errors" in two_levels().summary(SHORT)


def test_fixed_and_shared_parameters():
    X, _ = two_levels().sample(500, 0)
    model = hmm.GaussianHMM(
        2,
        shared=["variance[*]"],
        fixed={"mean[0]": 0.25, "initial[1]": 0},
        random_state=0,
    ).fit(X)
    assert (model.means_[0, 0], model.startprob_[1]) == (0.25, 0)
    assert model.covars_[0] == model.covars_[1]
    assert model.n_parameters_ == 4
    assert sum(one.standard_error is not None for one in model.estimates(X)) == 7


FAMILIES = [
    ("poisson", stats.poisson(4)),
    ("negative_binomial", stats.nbinom(3, 0.4)),
    ("bernoulli", stats.bernoulli(0.3)),
    (Emission("binomial", trials=9), stats.binom(9, 0.3)),
    ("gamma", stats.gamma(3, scale=2)),
    ("log_normal", stats.lognorm(0.5, scale=2)),
    ("weibull", stats.weibull_min(2, scale=3)),
    ("beta", stats.beta(2, 5)),
    ("normal", stats.norm(1, 2)),
    ("student_t", stats.t(4, 1, 2)),
    ("von_mises", stats.vonmises(3, 0.5)),
    ("wrapped_cauchy", stats.wrapcauchy(0.6)),
    ("categorical", stats.randint(0, 4)),
    (
        "zero_inflated_poisson",
        stats.rv_discrete(
            values=(
                range(40),
                0.7 * stats.poisson(5).pmf(range(40)) + 0.3 * (np.arange(40) == 0),
            )
        ),
    ),
]


@pytest.mark.parametrize(
    ("family", "truth"), FAMILIES, ids=[str(family) for family, _ in FAMILIES]
)
def test_each_family_fits_just_above_the_truth(family, truth):
    values = truth.rvs(size=1500, random_state=0)
    expected = getattr(truth, "logpmf", None) or truth.logpdf
    assert (
        0 <= hmm.HMM(1, family).fit(values).score(values) - expected(values).sum() < 7
    )


def test_parameters_can_be_set_without_a_fit():
    model = hmm.HMM(
        1,
        [
            "zero_inflated_gamma",
            Emission("gaussian", columns=2, covariance_type="diag"),
        ],
    )
    model.parameters_ = {
        "factor[0].zero_mass[0]": 0.25,
        "factor[0].mean[0]": 6,
        "factor[0].shape[0]": 3,
    }
    expected = (
        np.log(0.25 * 0.75 * stats.gamma(3, scale=2).pdf(5))
        + stats.norm.logpdf([1, 2, 3, 4]).sum()
    )
    assert pickle.loads(pickle.dumps(model)).score(
        [[0, 1, 2], [5, 3, 4]]
    ) == pytest.approx(expected)


def test_predictors_of_a_mean():
    rng = np.random.default_rng(0)
    wind, effort = rng.normal(size=800), rng.uniform(0, 1, 800)
    level, count = (
        2 + 3 * wind + rng.normal(size=800),
        rng.poisson(np.exp(1 - 0.5 * wind + effort)),
    )
    emissions = [
        Emission("normal", predictors=1),
        Emission("poisson", predictors=1, offset=True),
    ]
    found = (
        hmm.HMM(1, emissions)
        .fit(np.column_stack([level, wind, count, wind, effort]))
        .parameters_
    )
    assert found["factor[0].slope[0][0][0]"] == pytest.approx(
        np.polyfit(wind, level, 1)[0]
    )
    assert found["factor[1].slope[0][0]"] == pytest.approx(-0.5, abs=0.05)


def test_a_mixture_of_any_family():
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.choice([2, 20], 1000))
    found = hmm.HMM(1, "poisson", n_mix=2, random_state=0).fit(counts).parameters_
    assert sorted([found["rate[0]"], found["rate[1]"]]) == pytest.approx(
        [2, 20], abs=0.4
    )


def test_a_collapse_is_a_warning_at_the_callers_line():
    X = np.concatenate([np.zeros(100), np.random.default_rng(0).normal(5, 1, 100)])
    with pytest.warns(
        birdsong.BirdsongWarning, match=r"states \[0\] collapsed"
    ) as caught:
        hmm.GaussianHMM(2, random_state=0).fit(X)
    assert caught[0].filename == __file__
