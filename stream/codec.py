"""Messages to and from msgpack: `[version, message]`, with arrays as `[dtype, shape, bytes]`."""

from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from clearecho.stream.messages import End, Frame, Message

VERSION = 1
MAX_MESSAGE_BYTES = 32 << 20
# Far above any real signal, yet low enough that no later product overflows float32.
MAX_ENERGY = 1e20

_DTYPES = {name: np.dtype(name) for name in ("<f4", "<c8", "|u1")}


class MalformedError(ValueError):
    """The bytes are not a valid message."""


class VersionError(MalformedError):
    """The bytes are a message in a format version that this release does not know."""


def is_sane(array: NDArray[Any]) -> bool:
    """Whether every value is finite and of a size that can be processed."""
    return array.dtype.kind == "u" or bool(np.vdot(array, array).real <= MAX_ENERGY)


def _pack_array(array: NDArray[Any]) -> tuple[str, tuple[int, ...], memoryview]:
    return array.dtype.str, array.shape, np.ascontiguousarray(array).data


def _unpack_array(_: type, packed: Any) -> NDArray[Any]:
    dtype, shape, data = packed
    if dtype not in _DTYPES:
        raise ValueError(f"dtype must be one of {', '.join(_DTYPES)}")
    values = np.frombuffer(data, _DTYPES[dtype])
    if not is_sane(values):
        raise ValueError("an array holds non-finite or absurdly large values")
    array = values.reshape(shape)
    if list(array.shape) != shape:
        raise ValueError("shape must be a list of sizes")
    return array


_encoder = msgspec.msgpack.Encoder(enc_hook=_pack_array)
_decoder = msgspec.msgpack.Decoder(tuple[Literal[1], Message], dec_hook=_unpack_array)
_envelope_decoder = msgspec.msgpack.Decoder(tuple[int, msgspec.Raw])


def encode(message: Frame | End) -> bytes:
    return _encoder.encode((VERSION, message))


def decode(data: bytes) -> Message:
    """The message in `data`, with its types, shapes and values checked. Arrays are read-only."""
    if len(data) > MAX_MESSAGE_BYTES:
        raise MalformedError(f"the message is over the limit of {MAX_MESSAGE_BYTES >> 20} MiB")
    try:
        return _decoder.decode(data)[1]
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError, OverflowError) as error:
        _refuse_other_version(data)
        raise MalformedError(str(error)) from error


def _refuse_other_version(data: bytes) -> None:
    try:
        version, _ = _envelope_decoder.decode(data)
    except (msgspec.DecodeError, RecursionError):
        return
    if version != VERSION:
        raise VersionError(f"format version {version} is not this release's version {VERSION}")
