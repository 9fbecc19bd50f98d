"""How problems reach the user: one message that names the cause and the remedy."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

log = logging.getLogger("clearecho")


class UserError(Exception):
    """Something that the user can fix. The text says what went wrong and what to do."""


def install_hint(package: str, extra: str) -> str:
    return f'{package} is not installed. In the Clearecho folder, run `pip install ".[{extra}]"`.'


def require_extra(extra: str, *packages: str, otherwise: str = "") -> None:
    """Refuse before any work is done, and without the wait for an import."""
    for package in packages:
        if find_spec(package) is None:
            raise UserError(f"{install_hint(package, extra)} {otherwise}".rstrip())


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around imports of optional packages: name the extra that brings them."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise UserError(install_hint(str(error.name), extra)) from error


@contextmanager
def reporting(program: str) -> Iterator[None]:
    """Around a whole program: log to stderr, and end on a user's error with its message."""
    clear_line = "\r\x1b[J" * sys.stderr.isatty()  # another process may have a live view there
    logging.basicConfig(format=f"{clear_line}{program}: %(message)s")
    log.setLevel(logging.INFO)
    try:
        yield
    except UserError as error:
        sys.exit(f"{program}: error: {error}")
    except ModuleNotFoundError as error:
        sys.exit(
            f"{program}: error: {error.name} is not installed, so this install can only capture. "
            "For the rest, run `pip install .` in the Clearecho folder."
        )
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(f"{program}: error: {place}{error.strerror or error}")
