"""Signatures of users' arrays and recordings, as files and as pictures."""

from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from clearecho.stream.denoising.model import AnyModel
from clearecho.stream.errors import UserError, needs_extra
from clearecho.stream.files import read_npy
from clearecho.stream.messages import SignatureAxes, SignatureKind, Snapshot
from clearecho.stream.progress import progress
from clearecho.stream.recording.reader import open_recording
from clearecho.stream.signatures.denoiser import check_fit
from clearecho.stream.signatures.live import SIGNATURES
from clearecho.stream.signatures.pictures import denoised_db
from clearecho.stream.signatures.settings import SignatureSettings
from clearecho.stream.signatures.transforms import SPAN_DB, RangeProfiles, Spectrogram, decibels

MAX_PICTURE_COLUMNS = 4000


def read_samples(path: Path, *, is_complex: bool, ndim: range, wanted: str) -> NDArray[Any]:
    """A .npy array. I/Q may also come as fields `real` and `imag`, or as a last axis of two."""
    array = samples = read_npy(path)
    if is_complex and set(array.dtype.names or ()) == {"real", "imag"}:
        samples = array["real"] + np.complex64(1j) * array["imag"]
    elif is_complex and array.dtype.kind in "fi" and array.ndim > 1 and array.shape[-1] == 2:
        samples = array[..., 0] + np.complex64(1j) * array[..., 1]
    kinds = "c" if is_complex else "fiu"
    if samples.dtype.kind not in kinds or samples.ndim not in ndim or not samples.size:
        raise UserError(f"{path} holds {array.dtype} of shape {array.shape}. Give {wanted}.")
    return samples


def of_recording(
    path: Path, kind: SignatureKind, settings: SignatureSettings
) -> tuple[Spectrogram | RangeProfiles, str]:
    """The columns that the live node would add, one for each frame, and the frames' label."""
    recording, signature = open_recording(path), SIGNATURES[kind](settings)
    times_s, columns = [], []
    for frame in progress(recording.play(0.0), "Transforming", recording.count_hint()):
        if not isinstance(frame, Snapshot):
            last = signature.process(frame)
            times_s.append(frame.header.time_s)
            columns.append(decibels(signature.power[:, -1]))
    if len(columns) < 2 or not last.axes.column_s:
        raise UserError(
            f"{path} has too few frames in a row to show their rate. Record for longer."
        )
    result = Spectrogram if kind == "doppler" else RangeProfiles
    return result(np.array(times_s), last.rows, np.transpose(columns)), last.header.label


def denoised(
    signature: Spectrogram | RangeProfiles, model: AnyModel
) -> Spectrogram | RangeProfiles:
    axes = axes_of(signature)
    check_fit(model, (len(signature.power_db), model.info.input.shape[1]), axes)
    return signature._replace(power_db=denoised_db(model, signature.power_db, axes.kind))


def axes_of(signature: Spectrogram | RangeProfiles) -> SignatureAxes:
    """As far as the arrays tell: they do not give the carrier."""
    time_s, rows, _ = signature
    step, column_s = (float(np.median(np.diff(v))) if len(v) > 1 else 0.0 for v in (rows, time_s))
    kind: SignatureKind = "doppler" if isinstance(signature, Spectrogram) else "range"
    return SignatureAxes(
        kind=kind, first=float(rows[0]), step=step, column_s=column_s, carrier_hz=0
    )


def write_picture(file: IO[bytes], signature: Spectrogram | RangeProfiles, title: str) -> None:
    with needs_extra("lab"):
        from matplotlib.figure import Figure

    time_s, rows, power_db = signature
    doppler = isinstance(signature, Spectrogram)
    starts = np.arange(0, len(time_s), -(-len(time_s) // MAX_PICTURE_COLUMNS))
    shown_db = np.maximum.reduceat(power_db, starts, axis=1)  # so that no brief echo is lost
    top_db = float(np.quantile(shown_db, 0.9995))
    floor_db = max(top_db - SPAN_DB["doppler" if doppler else "range"], float(np.median(shown_db)))
    figure = Figure(figsize=(11, 4.5), layout="constrained")
    axes = figure.subplots()
    mesh = axes.pcolormesh(
        time_s[starts], rows, shown_db, vmin=floor_db, vmax=top_db, cmap="inferno"
    )
    axes.set(xlabel="time, s", ylabel="Doppler, Hz" if doppler else "range, m")
    axes.set_title(title, parse_math=False)
    figure.colorbar(mesh, label="power, dB")
    figure.savefig(file, format="png", dpi=120)
