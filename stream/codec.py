"""Messages to and from msgpack: `[version, message]`, with arrays as `[dtype, shape, bytes]`."""

from functools import lru_cache
from typing import Any, Literal, Union, get_args

import msgspec
import numpy as np
from numpy.typing import NDArray

from clearecho.stream.arrays import RadarArray
from clearecho.stream.calibration import Calibration
from clearecho.stream.messages import End, Frame, Message, Raw, Tones

VERSION = 1
MAX_MESSAGE_BYTES = 32 << 20

_DTYPES = {name: np.dtype(name) for name in ("<f4", "<c8", "|u1")}
_NAMES = {dtype: name for name, dtype in _DTYPES.items()}
# A float32's last byte holds its sign and exponent. These are the bytes of numbers below 2³³:
# far above any real signal, yet low enough that no later product overflows.
_SANE_BYTES = bytes(byte for byte in range(256) if byte & 0x7F < 0x50)


class MalformedError(ValueError):
    """The bytes are not a valid message."""


class VersionError(MalformedError):
    """The bytes are a message in a format version that this release does not know."""


def _all_sane(floats: bytes) -> bool:
    # Between frames the caches cool, and this runs far less code than a numpy call does.
    return not floats[3::4].translate(None, _SANE_BYTES)


def is_sane(array: NDArray[Any]) -> bool:
    """Whether every value of an array, in a dtype that messages use, is finite and below 2³³."""
    return _NAMES[array.dtype] == "|u1" or _all_sane(array.tobytes())


def _pack_array(array: NDArray[Any]) -> tuple[str, tuple[int, ...], bytes]:
    return _NAMES[array.dtype], array.shape, array.tobytes()


def _unpack_array(_: type, packed: Any) -> NDArray[Any]:
    name, shape, data = packed
    if name not in _DTYPES or type(data) is not bytes or type(shape) is not list or -1 in shape:
        raise ValueError(f"an array must be [one of {', '.join(_DTYPES)}, sizes, bytes]")
    array: NDArray[Any] = np.ndarray(shape, _DTYPES[name], data)
    if array.nbytes != len(data):
        raise ValueError("an array has more bytes than its shape")
    if name != "|u1" and not _all_sane(data):
        raise ValueError("an array holds non-finite or absurdly large values")
    return array


class _PackedRaw(Frame, frozen=True, kw_only=True, tag="raw"):
    """Every frame of a run repeats these two descriptions, so each is unpacked only once."""

    array: msgspec.Raw
    calibration: msgspec.Raw = msgspec.Raw(msgspec.msgpack.encode(None))
    tones: Tones


@lru_cache(maxsize=4)
def _describe(array: bytes, calibration: bytes) -> tuple[RadarArray, Any]:
    return (
        msgspec.msgpack.decode(array, type=RadarArray),
        msgspec.msgpack.decode(calibration, type=Calibration | None),
    )


_Packed: Any = Union[*(_PackedRaw if kind is Raw else kind for kind in get_args(Message))]
_encoder = msgspec.msgpack.Encoder(enc_hook=_pack_array)
_decoder = msgspec.msgpack.Decoder(tuple[Literal[1], _Packed], dec_hook=_unpack_array)
_envelope_decoder = msgspec.msgpack.Decoder(tuple[int, msgspec.Raw])


def encode(message: Frame | End) -> bytes:
    return _encoder.encode((VERSION, message))


def decode(data: bytes | memoryview) -> Message:
    """The message in `data`, with its types, shapes and values checked. Arrays are read-only."""
    if len(data) > MAX_MESSAGE_BYTES:
        raise MalformedError(f"the message is over the limit of {MAX_MESSAGE_BYTES >> 20} MiB")
    try:
        message: Message | _PackedRaw = _decoder.decode(data)[1]
        if not isinstance(message, _PackedRaw):
            return message
        array, calibration = _describe(bytes(message.array), bytes(message.calibration))
        return Raw(header=message.header, array=array, tones=message.tones, calibration=calibration)
    except (ValueError, RecursionError, OverflowError) as error:
        _refuse_other_version(data)
        raise MalformedError(str(error)) from error


def _refuse_other_version(data: bytes | memoryview) -> None:
    try:
        version, _ = _envelope_decoder.decode(data)
    except (msgspec.DecodeError, RecursionError):
        return
    if version != VERSION:
        raise VersionError(f"format version {version} is not this release's version {VERSION}")
