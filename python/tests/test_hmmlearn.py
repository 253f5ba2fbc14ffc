"""The four classes beside hmmlearn's."""

import inspect
import pickle

import hmmlearn.hmm
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from support import CASES, STATES, random_model, two_levels

from birdsong import hmm

each_case = pytest.mark.parametrize(("name", "arguments"), CASES, ids=str)
LENGTHS = [1, 250, 349]
ATTRIBUTES = [
    "startprob_",
    "transmat_",
    "means_",
    "covars_",
    "weights_",
    "lambdas_",
    "emissionprob_",
]


def pair(name, arguments, **more):
    return [
        random_model(library, name, arguments, **more)
        for library in (hmm, hmmlearn.hmm)
    ]


def drawn(name, arguments, count=600):
    return random_model(hmm, name, arguments).sample(count, 1)[0]


@each_case
def test_scores_paths_and_posteriors_agree(name, arguments):
    ours, theirs = pair(name, arguments)
    X = drawn(name, arguments)
    for lengths in (None, LENGTHS):
        assert ours.score(X, lengths) == pytest.approx(
            theirs.score(X, lengths), rel=1e-12
        )
        assert_allclose(
            ours.predict_proba(X, lengths), theirs.predict_proba(X, lengths), atol=1e-10
        )
        for algorithm in ("viterbi", "map"):
            found, expected = (
                model.decode(X, lengths, algorithm) for model in (ours, theirs)
            )
            assert found[0] == pytest.approx(expected[0], rel=1e-11)
            assert_array_equal(found[1], expected[1])
    assert_allclose(
        ours.get_stationary_distribution(), theirs.get_stationary_distribution()
    )
    # hmmlearn counts the mixture weights of one state only.
    uncounted = (STATES - 1) * (name == "GMMHMM")
    assert ours.aic(X) == pytest.approx(theirs.aic(X) + 2 * uncounted)
    assert ours.bic(X) == pytest.approx(theirs.bic(X) + np.log(len(X)) * uncounted)


@pytest.mark.parametrize(
    "name", ["GaussianHMM", "GMMHMM", "PoissonHMM", "CategoricalHMM"]
)
def test_arguments_and_methods_are_hmmlearns(name):
    ours, theirs = getattr(hmm, name), getattr(hmmlearn.hmm, name)

    def arguments(function):
        each = inspect.signature(function).parameters.values()
        return [one.name for one in each if one.kind != one.KEYWORD_ONLY], {
            one.name for one in each
        }

    of_sklearn = ("_request", "_routing", "_params")
    methods = [one for one in dir(theirs) if callable(getattr(theirs, one, None))]
    methods = [one for one in methods if one[0] != "_" and not one.endswith(of_sklearn)]
    assert {"fit", "decode", "aic"} < set(methods)
    for method in ["__init__", *methods]:
        own, other = (arguments(getattr(kind, method)) for kind in (ours, theirs))
        assert own[0] == other[0] and own[1] >= other[1], method


def assert_same_parameters(ours, theirs):
    for name in ATTRIBUTES:
        assert hasattr(ours, name) == hasattr(theirs, name)
        if hasattr(ours, name):
            expected = getattr(theirs, name)
            # After a fit hmmlearn repeats each spherical matrix for every column.
            expected = expected[:: len(expected) // STATES]
            assert_allclose(
                getattr(ours, name), expected, rtol=1e-6, atol=1e-9, err_msg=name
            )


@pytest.mark.parametrize(
    ("name", "arguments"), [case for case in CASES if case[0] != "GMMHMM"], ids=str
)
@pytest.mark.parametrize("frozen", ["", "s", "t", "c", "mcle"])
def test_steps_from_a_given_start_are_hmmlearns(name, arguments, frozen):
    # hmmlearn cannot learn covariances around frozen means, so "m" alone is tested below.
    X = drawn(name, arguments)
    ours, theirs = pair(name, arguments, seed=5, init_params="", n_iter=3, tol=0)
    params = "".join(letter for letter in ours.params if letter not in frozen)
    if name == "GaussianHMM":
        theirs.covars_prior = 0
    for model in (ours, theirs):
        model.set_params(params=params).fit(X, LENGTHS)
    assert_same_parameters(ours, theirs)
    assert_allclose(ours.monitor_.history, theirs.monitor_.history)
    assert (ours.monitor_.iter, ours.monitor_.converged) == (3, True)


@pytest.mark.parametrize(
    ("name", "arguments"), [case for case in CASES if case[0] == "GMMHMM"], ids=str
)
def test_a_fitted_mixture_is_a_fixed_point_of_hmmlearn(name, arguments):
    # Its steps differ from ours, since it takes the covariances around the old means.
    X = drawn(name, arguments)
    ours, theirs = pair(name, arguments, init_params="", tol=1e-11)
    ours.fit(X)
    for attribute in ATTRIBUTES[:5]:
        setattr(theirs, attribute, getattr(ours, attribute).copy())
    if arguments["covariance_type"] == "spherical":
        # Its default is a weak prior, and this value undoes it.
        theirs.covars_prior = -1 - X.shape[1] / 2
    theirs.set_params(n_iter=1).fit(X)
    for attribute in ATTRIBUTES[:5]:
        assert_allclose(getattr(ours, attribute), getattr(theirs, attribute), atol=1e-4)


def test_priors_are_hmmlearns():
    X = drawn("CategoricalHMM", {}, 80)
    sticky = 1 + 9 * np.eye(3) + np.arange(3)
    priors = {
        "startprob_prior": np.array([2, 3, 4]),
        "transmat_prior": sticky,
        "emissionprob_prior": 4,
    }
    ours, theirs = pair(
        "CategoricalHMM", {}, seed=5, init_params="", n_iter=2, tol=-np.inf, **priors
    )
    assert_same_parameters(ours.fit(X), theirs.fit(X))
    raced = hmm.CategoricalHMM(3, n_features=7, random_state=0, **priors).fit(X)
    assert raced.startprob_.min() > 0.14 and raced.emissionprob_[:, 6].min() > 0.02


@each_case
def test_a_default_fit_is_as_good_as_hmmlearn_from_the_truth(name, arguments):
    X = drawn(name, arguments, 1500)
    theirs = random_model(hmmlearn.hmm, name, arguments, init_params="", n_iter=15).fit(
        X
    )
    ours = getattr(hmm, name)(STATES, **arguments, random_state=0).fit(X)
    assert ours.score(X) > theirs.score(X) - 0.01
    assert ours.monitor_.history[-1] == pytest.approx(ours.score(X))
    assert ours.n_features == theirs.n_features
    truth = random_model(hmmlearn.hmm, name, arguments)
    truth.score(X)
    for attribute in ATTRIBUTES:
        assert np.shape(getattr(ours, attribute, 0)) == np.shape(
            getattr(truth, attribute, 0)
        )
    for found, expected in zip(ours.sample(5), truth.sample(5)):
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)


@each_case
def test_clone_and_pickle(name, arguments):
    X = drawn(name, arguments, 200)
    model = random_model(hmm, name, arguments, init_params="", n_iter=1).fit(X)
    assert pickle.loads(pickle.dumps(model)).score(X) == model.score(X)
    assert clone(model).get_params() == model.get_params()
    with pytest.raises(hmm.NotFittedError):
        clone(model).score(X)


def test_grid_search_finds_the_states():
    X, _ = two_levels().sample(600, 0)
    search = GridSearchCV(
        hmm.GaussianHMM(random_state=0), {"n_components": [1, 2]}, cv=2
    ).fit(X)
    assert search.best_params_ == {"n_components": 2}


def test_a_left_to_right_script_keeps_its_zeros():
    rng = np.random.default_rng(0)
    X = np.tile(np.repeat([5.0, -5.0, 0.0], 20), 4)[:, None] + rng.normal(size=(240, 1))
    model = hmm.GaussianHMM(
        3, init_params="cm", params="cmt", n_iter=100, random_state=0
    )
    model.startprob_ = np.array([1.0, 0.0, 0.0])
    model.transmat_ = np.array([[0.5, 0.5, 0.0], [0.0, 0.5, 0.5], [0.0, 0.0, 1.0]])
    model.fit(X, [60] * 4)
    assert_allclose(
        model.transmat_, [[0.95, 0.05, 0], [0, 0.95, 0.05], [0, 0, 1]], atol=0.005
    )
    assert_allclose(model.means_[:, 0], [5, -5, 0], atol=0.4)


def test_frozen_transitions_stay_through_a_race():
    X, _ = two_levels().sample(3000, 0)
    model = hmm.GaussianHMM(2, init_params="smc", params="smc", random_state=0)
    model.transmat_ = [[0.7, 0.3], [0.05, 0.95]]
    assert_allclose(model.fit(X).transmat_, [[0.7, 0.3], [0.05, 0.95]])
    assert_allclose(model.means_[:, 0], [3, 0], atol=0.1)


def test_given_means_alone_keep_their_order_and_can_be_frozen():
    X, _ = two_levels().sample(800, 0)
    for params, tolerance in [("stmc", 0.2), ("stc", 0)]:
        model = hmm.GaussianHMM(2, init_params="stc", params=params, random_state=0)
        model.means_ = np.array([[3.0], [0.0]])
        assert_allclose(model.fit(X).means_, [[3], [0]], atol=tolerance)
        assert_allclose(model.covars_.ravel(), [0.5, 1], atol=0.15)


def test_a_start_that_init_params_overrides_is_a_warning():
    model, X = hmm.PoissonHMM(1), [1, 2, 6]
    model.lambdas_ = [[9]]
    with pytest.warns(UserWarning, match="fit replaces lambdas_"):
        model.fit(X)
    assert model.fit(X).lambdas_ == pytest.approx(3)


def test_attributes_can_be_changed_in_place():
    model, theirs = pair("GaussianHMM", {"covariance_type": "full"})
    X = drawn("GaussianHMM", {"covariance_type": "full"})
    for one in (model, theirs):
        one.score(X)
        one.means_[0] += 1
        one.covars_[1] *= 2
        one.transmat_[0] = [0.1, 0.2, 0.7]
    assert model.score(X) == pytest.approx(theirs.score(X))


def test_min_covar_is_a_floor():
    X, _ = two_levels().sample(500, 0)
    covars = hmm.GaussianHMM(2, min_covar=0.7, random_state=0).fit(X).covars_.ravel()
    assert covars[1] == pytest.approx(0.7) and covars[0] > 0.8


def test_an_impossible_sequence_scores_minus_infinity():
    model = hmm.CategoricalHMM(1)
    model.startprob_, model.transmat_, model.emissionprob_ = [1], [[1]], [[1, 0]]
    assert model.score([[0], [1]]) == -np.inf


def test_samples_follow_the_model_and_the_seed():
    model = two_levels()
    X, states = model.sample(20_000, np.random.RandomState(0))
    assert states.mean() == pytest.approx(1 / 3, abs=0.03)
    assert (X[states == 1].mean(), X[states == 1].var()) == pytest.approx(
        (3, 0.5), abs=0.04
    )
    assert_array_equal(model.sample(9, 4)[0], model.sample(9, 4)[0])
    assert model.sample(9)[0][0] != model.sample(9)[0][0]
    assert {model.sample(1, seed, currstate=1)[1][0] for seed in range(20)} == {1}


@pytest.mark.parametrize(
    ("name", "argument", "value"),
    [
        ("GaussianHMM", "means_weight", 2),
        ("GaussianHMM", "covars_prior", 0.01),
        ("GaussianHMM", "covars_weight", 3),
        ("GaussianHMM", "transmat_prior", [5, 1, 1]),
        ("GaussianHMM", "startprob_prior", 0.5),
        ("GaussianHMM", "params", "stx"),
        ("GaussianHMM", "implementation", "other"),
        ("GaussianHMM", "covariance_type", "other"),
        ("GMMHMM", "weights_prior", 2),
        ("GMMHMM", "covars_weight", 0),
        ("PoissonHMM", "lambdas_weight", 1),
        ("CategoricalHMM", "emissionprob_prior", [[2], [3]]),
    ],
)
def test_an_argument_that_is_not_honoured_is_refused(name, argument, value):
    with pytest.raises(ValueError, match=argument):
        getattr(hmm, name)(2, **{argument: value}).fit([0, 1, 2, 1, 0, 2])
