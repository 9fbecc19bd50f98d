import contextlib

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from msgspec.structs import replace

from clearecho.stream import codec
from clearecho.stream.arrays import WALABOT
from clearecho.stream.codec import MalformedError, VersionError, decode, encode
from clearecho.stream.denoising.denoiser import Denoiser
from clearecho.stream.imaging.imager import Imager
from clearecho.stream.imaging.settings import ImagingSettings
from clearecho.stream.messages import End, Raw, Stamper
from support import simulated

SMALL = replace(WALABOT, pairs=((1, 2), (1, 3)), band=replace(WALABOT.band, count=3))
HEADER = Stamper("kitchen", "live").stamp(1.5)
RAW = Raw(header=HEADER, array=SMALL, tones=np.ones((2, 3), np.complex64))


@given(arrays(np.complex64, (3, 2), elements=st.complex_numbers(max_magnitude=1e6, width=64)))
def test_a_frame_survives_the_trip_even_if_not_contiguous(tones):
    back = decode(encode(replace(RAW, tones=tones.T)))
    assert (back.header, back.array) == (HEADER, SMALL)
    assert np.array_equal(back.tones, tones.T)


def test_every_kind_of_message_survives_the_trip():
    raw = next(simulated(1))
    image = Imager(ImagingSettings()).process(raw)
    for message in (raw, image, Denoiser().process(image), End()):
        back = decode(encode(message))
        assert type(back) is type(message)
        assert encode(back) == encode(message)


def test_the_stock_msgpack_library_reads_it():
    version, message = msgpack.unpackb(encode(RAW))
    dtype, shape, data = message["tones"]
    assert (version, message["type"], message["header"]["source"]) == (1, "raw", "live")
    assert np.array_equal(np.frombuffer(data, dtype).reshape(shape), RAW.tones)


def tampered(*path_and_value):
    *path, last, value = path_and_value
    whole = node = msgpack.unpackb(encode(RAW))
    for key in path:
        node = node[key]
    node[last] = value
    return msgpack.packb(whole)


@pytest.mark.parametrize(
    "change",
    [
        (1, "tones", 0, "O"),
        (1, "tones", 0, "<f4"),
        (1, "tones", 1, [3, 2]),
        (1, "tones", 1, [-1, 3]),
        (1, "tones", 1, [1 << 40, 1 << 40]),
        (1, "tones", 2, b"short"),
        (1, "tones", 2, np.full(6, np.nan, "<c8").tobytes()),
        (1, "tones", 2, np.full(6, np.inf, "<c8").tobytes()),
        (1, "tones", 2, np.full(6, 1e30, "<c8").tobytes()),
        (1, "tones", None),
        (1, "header", "time_s", float("nan")),
        (1, "header", "source", "guess"),
        (1, "array", "pairs", [[1, 2], [1, 99]]),
        (1, "array", "band", "step_hz", 0),
        (1, "type", "image"),
    ],
    ids=lambda change: str(change)[:50],
)
def test_a_malformed_frame_is_refused(change):
    with pytest.raises(MalformedError):
        decode(tampered(*change))


def test_another_version_is_named():
    with pytest.raises(VersionError, match="version 2"):
        decode(tampered(0, 2))


def test_an_oversized_message_is_refused_unread():
    with pytest.raises(MalformedError, match="limit"):
        decode(bytes(codec.MAX_MESSAGE_BYTES + 1))


@settings(max_examples=1000)
@given(st.integers(0, len(encode(RAW))), st.binary(max_size=4), st.integers(0, 4))
def test_damaged_bytes_give_a_sound_frame_or_our_error(at, inserted, removed):
    data = encode(RAW)
    with contextlib.suppress(MalformedError):
        frame = decode(data[:at] + inserted + data[at + removed :])
        assert frame.tones.shape == (len(frame.array.pairs), frame.array.band.count)
        assert np.isfinite(frame.tones).all()
