"""Progress bars, on stderr, and only where that is a terminal."""

import sys
from collections.abc import Iterable
from typing import TypeVar

_Item = TypeVar("_Item")


def _in_a_worker() -> bool:
    """Its parent has the bar."""
    from multiprocessing import parent_process

    return parent_process() is not None


def progress(items: Iterable[_Item], doing: str, total: int | None = None) -> Iterable[_Item]:
    if not sys.stderr.isatty() or _in_a_worker():
        return items
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import track

    return track(items, escape(doing), total, console=Console(stderr=True), transient=True)
