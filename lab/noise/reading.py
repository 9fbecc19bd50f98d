"""Sites from files: recordings, and the arrays that `clearecho signature` writes."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from clearecho.lab.data.pairs import is_pairs_file
from clearecho.lab.data.recordings import captures, images
from clearecho.lab.noise.site import Site, View
from clearecho.lab.signatures import axes_of
from clearecho.stream.errors import UserError
from clearecho.stream.files import read_npz
from clearecho.stream.imaging.settings import ImagingSettings
from clearecho.stream.messages import (
    IMAGE_SIDE,
    Raw,
    SignatureAxes,
    SignatureKind,
    Snapshot,
)
from clearecho.stream.recording.reader import open_recording
from clearecho.stream.signatures.live import SIGNATURES, STATIC_FRAMES
from clearecho.stream.signatures.settings import SignatureSettings
from clearecho.stream.signatures.transforms import RangeProfiles, Spectrogram, decibels

MAX_BYTES = 1 << 30
ROWS = (8, 512)
MAX_DB = 300.0
_AXES: dict[SignatureKind, str] = {"doppler": "doppler_hz", "range": "range_m"}


def read_site(
    path: Path, kind: SignatureKind | None, picture: SignatureSettings, imaging: ImagingSettings
) -> Site:
    """With no `kind`, a recording gives frontal images, and an array whatever it holds."""
    if is_pairs_file(path):
        site = _of_arrays(path, picture.columns)
        if kind not in (None, site.view.kind):
            raise UserError(f"{path} holds a {site.view.kind} signature. Drop --signature.")
        return site
    first = open_recording(path).first
    if not isinstance(first, Raw):
        raise UserError(f"{path} holds the vendor's images, whose noise is cut off. Record traces.")
    if kind is None:
        return _of_images(path, first, imaging)
    return _of_signatures(path, first, kind, picture)


def _of_images(path: Path, first: Raw, imaging: ImagingSettings) -> Site:
    if len(set(first.array.pairs)) == 1:
        raise UserError(
            f"One antenna pair gives no images of {path}. Add --signature range, or doppler."
        )
    frames = images(captures(path), path, imaging)
    return Site(
        view=View(
            shape=(IMAGE_SIDE, IMAGE_SIDE),
            array=first.array,
            imaging=replace(imaging, background=None, calibration=None),
            aperture=frames[0].aperture,
        ),
        levels_db=np.array([decibels(np.square(np.asarray(f.image) * f.scale)) for f in frames]),
        time_s=np.array([frame.header.time_s for frame in frames]),
        stretch=np.zeros(len(frames), np.int64),
        least_peak_db=float(decibels(np.quantile([f.scale for f in frames], 0.05) ** 2)),
    )


def _of_signatures(path: Path, first: Raw, kind: SignatureKind, picture: SignatureSettings) -> Site:
    signature, columns = SIGNATURES[kind](picture), []
    times_s, stretches, all_axes = list[float](), list[int](), list[SignatureAxes]()
    # After each gap, a transform takes this many frames to fill its window or its background.
    sweeps = len(first.array.pairs) // len(set(first.array.pairs))
    settling = math.ceil(picture.window / sweeps) if kind == "doppler" else STATIC_FRAMES
    expected, stretch, since = None, 0, 0
    for frame in captures(path):
        if isinstance(frame, Snapshot):
            continue
        if not isinstance(frame, Raw) or frame.array != first.array:
            raise UserError(f"{path} must hold one array's traces throughout.")
        header, axes = frame.header, signature.process(frame).axes
        if expected and (header.run_id, header.sequence) != expected:
            stretch, since = stretch + 1, 0
        expected, since = (header.run_id, header.sequence + 1), since + 1
        if since > settling:
            columns.append(decibels(signature.power[:, -1]))
            times_s.append(header.time_s)
            stretches.append(stretch)
            all_axes.append(axes)
    if not columns:
        raise UserError(f"There is too little idle time in {path}. Record for some minutes.")
    usual = sorted(all_axes, key=lambda axes: axes.column_s)[len(all_axes) // 2]
    shape = picture.rows, picture.columns
    return Site(
        view=View(shape=shape, axes=usual, array=first.array, picture=picture),
        levels_db=np.array(columns),
        time_s=np.array(times_s),
        stretch=np.cumsum(np.diff(stretches, prepend=stretches[0]) > 0),
    )


def _of_arrays(path: Path, columns: int) -> Site:
    arrays = read_npz(path, limit_bytes=MAX_BYTES)
    kind = next((kind for kind, name in _AXES.items() if name in arrays), None)
    if kind is None or not {"time_s", "power_db"} <= arrays.keys():
        raise UserError(
            f"{path} needs `time_s`, `doppler_hz` or `range_m`, and `power_db` (rows, time), as "
            "`clearecho signature` writes them. Make a capture a recording with `clearecho import`."
        )
    time_s, rows = (_rising(path, arrays, name) for name in ("time_s", _AXES[kind]))
    levels = arrays["power_db"]
    if levels.shape != (len(rows), len(time_s)) or levels.dtype.kind not in "fiu":
        raise UserError(
            f"In {path}, `power_db` is {levels.dtype} {levels.shape}. Give real numbers of shape "
            f"(rows, time), here {len(rows), len(time_s)}."
        )
    if not ROWS[0] <= len(rows) <= ROWS[1]:
        raise UserError(f"{path} has {len(rows)} rows. Crop it to between {ROWS[0]} and {ROWS[1]}.")
    if not abs(levels.max()) <= MAX_DB:
        raise UserError(
            f"In {path}, `power_db` reaches {levels.max():g}. Give decibels within ±{MAX_DB:g}, "
            "and drop any column that is not finite."
        )
    axes = axes_of((Spectrogram if kind == "doppler" else RangeProfiles)(time_s, rows, levels))
    return Site(
        view=View(shape=(len(rows), columns), axes=axes),
        levels_db=np.ascontiguousarray(levels.T, np.float32).clip(-MAX_DB),
        time_s=time_s - time_s[0],
        stretch=np.cumsum(np.append(False, np.diff(time_s) > 1.9 * axes.column_s)),
        events=_events(path, arrays, time_s),
    )


def _rising(path: Path, arrays: dict[str, NDArray[Any]], name: str) -> NDArray[np.float64]:
    values = arrays[name]
    if values.dtype.kind in "fiu" and values.ndim == 1 and len(values) > 1:
        values = values.astype(np.float64)
        if np.isfinite(values).all() and (np.diff(values) > 0).all():
            return values
    raise UserError(f"In {path}, `{name}` must be one row of rising numbers.")


def _events(
    path: Path, arrays: dict[str, NDArray[Any]], time_s: NDArray[np.float64]
) -> tuple[tuple[str, int], ...]:
    names, at_s = (arrays.get(name, np.zeros(0)) for name in ("activity", "activity_s"))
    fits = names.ndim == 1 and names.shape == at_s.shape and at_s.dtype.kind in "fiu"
    if not fits or not np.all((time_s[0] <= at_s) & (at_s <= time_s[-1])):
        raise UserError(
            f"In {path}, give each name in `activity` a time in `activity_s`, within `time_s`. "
            "Or leave both out."
        )
    if names.dtype.kind == "S":
        names = np.strings.decode(names, errors="replace")
    order = np.argsort(at_s)
    frames = np.searchsorted(time_s, at_s[order]).tolist()
    return tuple(zip(names[order].astype(str).tolist(), frames, strict=True))
