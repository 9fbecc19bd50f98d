"""A recording opened in the window: a replay on a bus of its own, which ends when we do."""

import os
import subprocess
import sys
import tempfile
from itertools import count
from pathlib import Path

_numbers = count(1)


class Opened:
    def __init__(self, path: Path) -> None:
        self.path, self.bus = path, f"view-{os.getpid()}-{next(_numbers)}"
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "clearecho.launch.for_viewer", path.absolute(), self.bus],
            stdin=subprocess.PIPE,  # it ends when this closes, however we die
            stderr=self._log,
            process_group=0,
        )

    def failure(self) -> str | None:
        """Why the replay has ended, if it has."""
        if self._process.poll() is None:
            return None
        self._log.seek(0)
        _, found, reason = self._log.read().decode(errors="replace").partition("error: ")
        return reason.splitlines()[0] if found else f"The replay of {self.path} has ended."

    def close(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        self._log.close()
