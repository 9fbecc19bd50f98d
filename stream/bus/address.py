"""Where a bus lives: unix sockets in a folder that only its owner can enter."""

import errno
import fcntl
import os
import re
import socket
from pathlib import Path
from typing import IO

from clearecho.stream.errors import UserError
from clearecho.stream.folders import runtime_folder

DEFAULT_BUS = "default"
MAX_SOCKET_PATH = 101


def runtime_file(bus: str, name: str) -> Path:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,49}", bus):
        raise UserError(f"The bus name {bus!r} is not usable. Use 1–49 letters, digits, - or _.")
    return runtime_folder() / f"{bus}.{name}"


def socket_path(bus: str, name: str) -> str:
    path = runtime_file(bus, name)
    if len(os.fsencode(path)) > MAX_SOCKET_PATH:
        raise UserError(f"{path} is too long for a socket. Set XDG_RUNTIME_DIR to a shorter path.")
    return str(path)


def endpoint(bus: str, topic: str) -> str:
    return f"ipc://{socket_path(bus, topic)}"


def is_served(bus: str, topic: str) -> bool:
    """Whether a process listens there now. ZeroMQ never says: it would go on trying."""
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        return probe.connect_ex(str(runtime_file(bus, topic))) in (0, errno.EAGAIN)


def try_lock(bus: str, name: str) -> IO[bytes] | None:
    """A lock that lasts until it is closed or its process dies, or None if another holds it."""
    lock = runtime_file(bus, f"{name}.lock").open("ab")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        return None
    return lock
