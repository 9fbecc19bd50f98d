"""What the window remembers. It is JSON, because PySide's QSettings would unpickle its file."""

from pathlib import Path

import msgspec
from msgspec import Struct

from clearecho.stream.errors import UserError, log
from clearecho.stream.files import new_file
from clearecho.stream.folders import config_folder


class Layout(Struct, kw_only=True):
    decibels: bool = False
    by_range: bool = False
    hidden: set[str] = set()  # panels, by title
    geometry: bytes = b""  # these two as Qt gives them
    docks: bytes = b""


def layout_file() -> Path:
    return config_folder() / "viewer.json"


def load_layout() -> Layout:
    try:
        return msgspec.json.decode(layout_file().read_bytes(), type=Layout)
    except FileNotFoundError:
        pass
    except (OSError, ValueError, RecursionError) as error:
        log.warning("Using the default layout, as %s can't be read: %s", layout_file(), error)
    return Layout()


def save_layout(layout: Layout) -> None:
    try:
        layout_file().parent.mkdir(parents=True, exist_ok=True)
        with new_file(layout_file(), force=True) as file:
            file.write(msgspec.json.encode(layout))
    except (OSError, UserError) as error:
        log.warning("The layout is not remembered: %s", error)
