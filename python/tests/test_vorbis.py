"""Ogg Vorbis files with faults, beside libvorbis."""

import numpy as np
import pytest
import soundfile

import birdsong


def restamped(ogg, number, frames):
    """An Ogg file with the timestamp of one page moved by some frames."""
    pages = [bytearray(b"OggS" + page) for page in ogg.split(b"OggS")[1:]]
    page = pages[number]
    stamp = int.from_bytes(page[6:14], "little") + frames
    page[6:14], page[22:26], crc = stamp.to_bytes(8, "little"), bytes(4), 0
    for byte in page:
        crc ^= byte << 24
        for _ in range(8):
            crc = (crc << 1) ^ (0x104C11DB7 if crc >> 31 else 0)
    page[22:26] = crc.to_bytes(4, "little")
    return b"".join(pages)


@pytest.mark.parametrize("page", [3, 4, -2])
@pytest.mark.parametrize("frames", [-448, 448])
def test_a_vorbis_page_with_a_wrong_timestamp_loses_no_sound(tmp_path, page, frames):
    path = tmp_path / "noise.ogg"
    soundfile.write(path, np.random.default_rng(1).normal(0, 0.1, 200_000), 44_100)
    expected, _ = soundfile.read(path)
    path.write_bytes(restamped(path.read_bytes(), page, frames))
    samples, _ = birdsong.read_audio(path)
    np.testing.assert_allclose(samples[: len(expected)], expected, atol=1e-5)
    assert len(samples) <= len(expected) + 448


def test_a_vorbis_file_that_lost_its_end_says_so(tmp_path):
    path = tmp_path / "noise.ogg"
    soundfile.write(path, np.random.default_rng(1).normal(0, 0.1, 200_000), 44_100)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.warns(birdsong.BirdsongWarning, match="cut off"):
        birdsong.read_audio(path)
