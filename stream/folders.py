"""Where a user's own files are kept."""

import os
import stat
import tempfile
from pathlib import Path

from clearecho.stream.errors import UserError


def config_folder() -> Path:
    """For keys, calibrations and the window's layout."""
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "clearecho")


def runtime_folder() -> Path:
    """For sockets, and what need not outlast a reboot."""
    parent = os.environ.get("XDG_RUNTIME_DIR") or tempfile.gettempdir()
    folder = Path(parent, f"clearecho-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise UserError(
            f"{folder} is not a folder that you alone can enter, so others could see the radar "
            "data. Remove it, or set XDG_RUNTIME_DIR to a folder of your own."
        )
    return folder
