"""Progress, Ctrl-C, other threads and other processes."""

import multiprocessing
import signal
import threading

import numpy as np
import pytest
from support import RATE, song, two_levels

import birdsong
from birdsong import dsp, dtw, edit, hmm

NOISE = np.random.default_rng(0).normal(size=2_000_000)

# Each would take from several seconds to hours.
ENDLESS = {
    "fit": lambda: hmm.GaussianHMM(200).fit(NOISE),
    "matrix": lambda: dtw.distance_matrix(NOISE.reshape(4000, -1)),
    "pair": lambda: dtw.distance(NOISE.reshape(-1, 2), NOISE.reshape(-1, 2)),
    "edit": lambda: edit.distance(range(500_000), range(500_000)),
    "pitch": lambda: dsp.pitch(NOISE, RATE, hop=1, method="correlation"),
    "train": lambda: birdsong.train(
        [song(["rise", "fall", "arch"] * 3, 0)], "spot", rate=RATE
    ),
}


@pytest.mark.parametrize("name", ENDLESS)
def test_ctrl_c_stops_long_work(name):
    # The timer's thread can run only if the work has released the interpreter lock.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.4, signal.raise_signal, [signal.SIGINT])
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            ENDLESS[name]()
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, before)
    assert dtw.distance_matrix([[0], [2]])[0, 1] == 2


def test_progress_reaches_its_total_and_can_stop_the_work(capsys):
    steps = []
    dtw.distance_matrix(
        NOISE[:1000].reshape(100, -1), progress=lambda *step: steps.append(step)
    )
    assert steps[-1] == ("pairs", 10_000, 10_000)
    model = hmm.GaussianHMM(200)
    with pytest.raises(ZeroDivisionError):
        model.fit(NOISE, progress=lambda *step: 1 / 0)
    assert not hasattr(model, "means_")
    assert capsys.readouterr().err == ""
    hmm.GaussianHMM(1, verbose=True).fit(NOISE[:100])
    assert "updates: " in capsys.readouterr().err


def long_score(seed):
    return two_levels().score(NOISE[seed:100_000], [50_000 - seed, 50_000])


@pytest.mark.skipif(
    "fork" not in multiprocessing.get_all_start_methods(), reason="needs fork"
)
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_process_has_threads_of_its_own():
    expected = [long_score(seed) for seed in range(2)]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(long_score, range(2)).get(60) == expected
