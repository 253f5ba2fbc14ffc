"""The forms that input may take, and the errors for those that it may not."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from support import random_model, two_levels

import birdsong
from birdsong import dsp, dtw, edit, hmm


def forms(array):
    unaligned = np.frombuffer(b"x" + array.tobytes(), offset=1).reshape(array.shape)
    strided = np.repeat(array, 2, axis=0)[::2]
    typed = [
        array.astype(kind) for kind in (np.float32, np.int16, np.uint64, ">f8", object)
    ]
    return [
        array.tolist(),
        np.asfortranarray(array),
        strided,
        unaligned,
        pd.DataFrame(array),
        *typed,
    ]


def test_every_form_of_array_gives_the_same_answer():
    array = np.random.default_rng(0).integers(0, 9, (30, 4)).astype(float)
    model = random_model(hmm, "PoissonHMM", {})
    for form in forms(array):
        assert model.score(form, (10.0, 20.0)) == model.score(array, [10, 20])
        assert dtw.distance(form, array[::-1]) == dtw.distance(
            array, array[::-1].copy()
        )


def test_a_data_frame_has_a_row_for_each_series_and_may_lack_values():
    assert dtw.distance_matrix(pd.DataFrame([[0, 0], [0, 3], [0, 4]]))[0, 2] == 4
    frame = pd.DataFrame({"a": pd.array([1, None, 3], "Int64"), "b": [1.0, 2.0, 6.0]})
    assert hmm.GaussianHMM(missing=True).fit(frame).means_[0] == pytest.approx([2, 3])


def test_numpy_makes_no_copy_of_contiguous_doubles():
    def peak(X):
        tracemalloc.start()
        two_levels().score(X)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    X = np.zeros((200_000, 1))
    assert peak(X) < X.nbytes / 20 < X.nbytes <= peak(X.astype(np.float32))


def changed(**attributes):
    model = two_levels()
    for name, value in attributes.items():
        setattr(model, name, value)
    return model


BAD = {
    "X has shape": lambda: two_levels().score([]),
    "not an array of numbers": lambda: two_levels().score([[1], [1, 2]]),
    "real numbers": lambda: two_levels().score([1j]),
    "expected 1 columns in a frame, but found 2": lambda: two_levels().score([[1, 2]]),
    "sequence 1: frame 0 holds inf": lambda: two_levels().predict([1, np.inf], [1, 1]),
    "lengths add up to 1": lambda: two_levels().score([1, 2], [1]),
    "lengths holds -1": lambda: two_levels().score([1, 2], [-1, 3]),
    "transmat_ must hold probabilities": lambda: changed(
        transmat_=np.ones((2, 2))
    ).score([1]),
    "startprob_ must hold probabilities": lambda: changed(startprob_=[np.nan, 1]).score(
        [1]
    ),
    "means_ has shape": lambda: changed(means_=[0, 1]).score([1]),
    "variance": lambda: changed(covars_=[[1], [-1]]).score([1]),
    "n_components is 0": lambda: hmm.GaussianHMM(0).fit([1, 2]),
    "n_components is 100000": lambda: hmm.GaussianHMM(100_000).fit([1, 2]),
    "n_iter is -1": lambda: hmm.GaussianHMM(n_iter=-1).fit([1, 2]),
    "largest symbol": lambda: hmm.CategoricalHMM().fit([0, 1e12]),
    "holds 0.5": lambda: hmm.CategoricalHMM().fit([0, 0.5]),
    "holds -1": lambda: hmm.PoissonHMM().fit([0, -1]),
    "states holds 2": lambda: hmm.GaussianHMM(2).fit([0, 1], states=[0, 2]),
    "covariates has shape": lambda: hmm.GaussianHMM(2).fit([0, 1], covariates=[1]),
    "no duration": lambda: hmm.GaussianHMM(2, durations="long").fit([0, 1]),
    "needs a sigma": lambda: hmm.Duration("gamma", 4),
    "no family": lambda: hmm.HMM(2, "cauchy").fit([0, 1]),
    "emissions take 2": lambda: hmm.HMM(2, ["gamma", "beta"]).fit([0, 1]),
    "no parameter": lambda: hmm.HMM(2, fixed={"size": 1}).fit([0, 1]),
    "limit": lambda: two_levels().sample(2**31 - 1),
    "series 1 holds nan at index 2": lambda: dtw.distance_matrix([[1], [1, 2, np.nan]]),
    "series 1 has 2 columns": lambda: dtw.distance([1], [[1, 2]]),
    "radius is -1": lambda: dtw.distance([1], [1], radius=-1),
    "no path": lambda: dtw.distance([1], [1] * 9, factor_of_two=True),
    "no cost": lambda: edit.distance([], [], "pitch"),
    "NaN or negative": lambda: edit.distance("a", "b", lambda old, new: -1),
    "give one channel": lambda: dsp.pitch(np.zeros((100, 2)), 8000),
    "rate of the samples is 0": lambda: dsp.pitch([0.0], 0),
    "no method": lambda: dsp.pitch([0.0], 8000, method="yin"),
    "volume": lambda: dsp.synthesise([1, 2], [1], 100, 8000),
    "rate of the samples is None": lambda: birdsong.train({"a": [np.zeros(9)]}),
    "task": lambda: birdsong.train({}, "guess"),
    "only to spot": lambda: birdsong.train({}, simulate=2),
    "a sound and its marks": lambda: birdsong.train([1], "spot"),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input_is_a_value_error(message):
    with pytest.raises(ValueError, match=message):
        BAD[message]()


def test_a_failed_fit_leaves_the_model_as_it_was():
    model = hmm.GaussianHMM(2, random_state=0).fit(two_levels().sample(99, 0)[0])
    before = model.parameters_
    with pytest.raises(ValueError, match="inf"):
        model.fit([[1, 2], [3, np.inf]])
    assert model.parameters_ == before


def test_files_are_named_in_errors(tmp_path):
    missing, text = tmp_path / "gone.wav", tmp_path / "text.wav"
    text.write_text("no sound")
    for read in (birdsong.read_audio, birdsong.load, birdsong.train):
        with pytest.raises(FileNotFoundError, match="gone.wav"):
            read(missing)
    for read in (birdsong.read_audio, birdsong.load):
        with pytest.raises(ValueError, match="text.wav"):
            read(text)
