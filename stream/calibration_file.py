"""A calibration's file: versioned JSON."""

from pathlib import Path
from typing import IO

import msgspec
from msgspec import Struct

from clearecho.stream.calibration import Calibration
from clearecho.stream.errors import UserError

FORMAT_VERSION = 1
MAX_BYTES = 1 << 20


class _Version(Struct):
    calibration_format: int


class CalibrationFile(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    calibration_format: int = FORMAT_VERSION
    device: str | None  # its id, if it was measured live
    calibration: Calibration

    def save(self, file: IO[bytes]) -> None:
        file.write(msgspec.json.format(msgspec.json.encode(self)) + b"\n")


def read_calibration(path: Path) -> CalibrationFile:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(MAX_BYTES)
    try:
        version = msgspec.json.decode(text, type=_Version).calibration_format
        if version != FORMAT_VERSION:
            raise UserError(
                f"{path} has calibration format {version}, and this release reads format "
                f"{FORMAT_VERSION}. Upgrade Clearecho, or run `clearecho calibrate` again."
            )
        return msgspec.json.decode(text, type=CalibrationFile)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UserError(
            f"{path} is not a calibration ({error}). Make one with `clearecho calibrate`."
        ) from error
