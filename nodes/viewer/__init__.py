"""A window on the newest `denoised` frame. It never slows the chain."""

import os
import sys
from importlib.util import find_spec
from typing import TYPE_CHECKING

from clearecho.stream.errors import UserError, install_hint

if TYPE_CHECKING:
    from clearecho.nodes.loop import Node
    from clearecho.nodes.settings import Viewer

# What Qt needs on Debian and Ubuntu beyond a minimal system.
QT_PACKAGES = (
    "libegl1 libgl1 libglib2.0-0 libfontconfig1 libdbus-1-3 libxkbcommon-x11-0 libxcb-cursor0 "
    "libxcb-icccm4 libxcb-keysyms1 libxcb-shape0"
)


def why_no_window() -> str | None:
    """What keeps a window from opening here, as far as is known without starting Qt."""
    screens = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    if sys.platform == "linux" and not any(os.environ.get(name) for name in screens):
        return "There is no display."
    missing = [name for name in ("pyqtgraph", "PySide6") if not find_spec(name)]
    return install_hint(missing[0], "viewer") if missing else None


def cannot_start(cause: str) -> str:
    return (
        f"The window can't open: {cause}. Check the display, and that these system packages "
        f"are installed: {QT_PACKAGES}. Or run with --headless."
    )


def run(settings: "Viewer", node: "Node") -> None:
    if reason := why_no_window():
        raise UserError(f"{reason} To watch in the terminal, run the chain with --headless.")
    try:
        from clearecho.nodes.viewer.app import show
    except ImportError as error:
        raise UserError(cannot_start(str(error))) from error
    show(settings, node)
