"""The file that an owner can send us. It is also a capture file, which `import` reads."""

import json
import platform
import re
from collections.abc import Iterable
from importlib.metadata import version
from typing import IO, Any

import numpy as np

from clearecho.hw.walabot.checks import Check, Examination

FORMAT_VERSION = 1


def write_report(file: IO[bytes], checks: Iterable[Check], examination: Examination) -> None:
    """Of the machine it names only the kind: no user, host, path, device id or time."""
    info = examination.info
    uid = info.uid if info else examination.settings.uid
    report = {
        "report_format": FORMAT_VERSION,
        "clearecho": version("clearecho"),
        "python": platform.python_version(),
        "numpy": np.__version__,
        "system": f"{platform.system()} {platform.machine()} {platform.architecture()[0]}",
        "checks": [
            {"name": check.name, "status": check.status, "detail": _impersonal(check.detail, uid)}
            for check in checks
        ],
    }
    arrays: dict[str, Any] = {"report": json.dumps(report, indent=2)}
    if info and examination.traces is not None:
        arrays |= {"signals": examination.traces, "pairs": info.array.pairs, "dt": info.step_s}
    np.savez(file, **arrays)


def _impersonal(text: str, uid: str | None) -> str:
    text = text.replace(uid, "<id>") if uid else text
    # A path may have spaces, so everything from its start up to the next bracket goes.
    return re.sub(r"\S*[/\\][^()]*", "<path>", text)
