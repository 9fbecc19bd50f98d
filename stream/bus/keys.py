"""This user's CURVE key pair, and the keys of other hosts that may connect."""

import base64
import os
import re
from pathlib import Path
from typing import Literal, NamedTuple

import zmq
from zmq.utils import z85

from clearecho.stream.bus import GATEWAY_PORT
from clearecho.stream.errors import UserError
from clearecho.stream.folders import config_folder

Right = Literal["watch", "control"]
_KEY = "[a-z2-7]{52}"


class KeyPair(NamedTuple):
    public: bytes  # both in Z85, as ZeroMQ takes them
    secret: bytes


def to_text(key: bytes) -> str:
    """A Z85 key in letters and digits, which no shell or file name minds."""
    return base64.b32encode(z85.decode(key)).decode().rstrip("=").lower()


def from_text(text: str) -> bytes:
    if not re.fullmatch(_KEY, text.strip().lower()):
        raise UserError("A key is 52 letters and digits, as `clearecho keys show` prints it.")
    return bytes(z85.encode(base64.b32decode(text.strip().upper() + "====")))


def folder() -> Path:
    return config_folder() / "keys"


def own_keys() -> KeyPair:
    """Made on first use, and never replaced."""
    path = folder() / "secret"
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = path.with_name(f"secret.{os.getpid()}")
        draft.touch(0o600)
        draft.write_text(to_text(zmq.curve_keypair()[1]))
        try:
            path.hardlink_to(draft)  # fails if another process was quicker
        except FileExistsError:
            pass
        finally:
            draft.unlink()
    if path.stat().st_mode & 0o077:
        raise UserError(f"Other users can read your secret key. Run: chmod 600 {path}")
    try:
        secret = from_text(path.read_text(errors="replace"))
    except UserError:
        raise UserError(f"{path} is damaged. Delete it, and exchange keys again.") from None
    return KeyPair(zmq.curve_public(secret), secret)


def _grant(key: bytes, right: Right) -> Path:
    return folder() / f"{to_text(key)}.{right}"


def right_of(key: bytes) -> Right | None:
    if _grant(key, "control").exists():
        return "control"
    return "watch" if _grant(key, "watch").exists() else None


def set_right(key: bytes, right: Right | None, note: str = "") -> None:
    own_keys()
    _grant(key, "control").unlink(missing_ok=True)
    _grant(key, "watch").unlink(missing_ok=True)
    if right:
        _grant(key, right).write_text(note, encoding="utf-8")


def allowed() -> list[tuple[str, str, str]]:
    """Each allowed key, its right and its note."""
    paths = sorted(path for path in folder().glob("*.*") if re.fullmatch(_KEY, path.stem))
    return [(path.stem, path.suffix[1:], path.read_text("utf-8", "replace")) for path in paths]


class Gateway(NamedTuple):
    """Another host's gateway, written KEY@HOST[:PORT][/SENSOR]."""

    key: bytes
    host: str
    port: int
    sensor: str | None

    @classmethod
    def parse(cls, text: str) -> "Gateway":
        match = re.fullmatch(
            rf"({_KEY})@([a-z0-9][\w.-]*|\[[0-9a-f:]+\])(?::(\d{{1,5}}))?(?:/([\w-]+))?",
            text.strip(),
            re.ASCII | re.IGNORECASE,
        )
        if not match or not 0 < int(match[3] or GATEWAY_PORT) < 65536:
            raise UserError(
                f"{text!r} is not a gateway's address. Write KEY@HOST or KEY@HOST:PORT, with the "
                "key that `clearecho keys allow` printed on that host."
            )
        return cls(from_text(match[1]), match[2], int(match[3] or GATEWAY_PORT), match[4])
