"""The live chain's algorithms, run over files."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clearecho.stream.denoising.denoiser import Denoiser
from clearecho.stream.denoising.model import Model
from clearecho.stream.errors import UserError, log
from clearecho.stream.files import write_npy_header, write_npz_rows
from clearecho.stream.imaging.imager import Imager
from clearecho.stream.imaging.settings import ImagingSettings
from clearecho.stream.messages import ANGLES_DEG, Denoised
from clearecho.stream.progress import progress
from clearecho.stream.recording.reader import open_recording

BATCH_IMAGES = 1024


def process_recording(
    path: Path, file: IO[bytes], imaging: ImagingSettings, model: str | None, *, scratch: Path
) -> int:
    """Write a .npz with a row for each of the recording's frames. Returns their number."""
    recording, imager, denoiser = open_recording(path), Imager(imaging), Denoiser(model)
    captures = progress(recording, "Processing", recording.count_hint())
    frames = (denoiser.process(imager.process(capture)) for capture in captures)
    first = next(frames)
    fixed: dict[str, ArrayLike] = {"range_m": first.range_m, "origin": first.header.origin}
    if first.image is not None:
        fixed |= {"azimuth_deg": ANGLES_DEG, "elevation_deg": ANGLES_DEG}

    def rows() -> Iterator[dict[str, NDArray[Any]]]:
        for frame in chain([first], frames):
            if _layout(frame) != _layout(first):
                raise UserError(
                    f"The sensor or profile changes at {frame.header.time_s:.1f} s of {path}, so "
                    "its frames do not fit one table. Process each sensor's files on their own."
                )
            yield _row(frame)
        if frame.learning:
            log.warning(
                "All of %s went into learning the background, so little shows. "
                "Give a recording of the empty room with --background.",
                path,
            )

    return write_npz_rows(file, fixed, rows(), scratch)


def _layout(frame: Denoised) -> object:
    return frame.aperture, frame.first_range_m, frame.range_step_m, len(frame.range_profile)


def _row(frame: Denoised) -> dict[str, NDArray[Any]]:
    row = {"time_s": np.array(frame.header.time_s), "range_profile": frame.range_profile}
    if frame.image is not None and frame.peak_range_m is not None:
        row |= {
            "image": frame.image,
            "peak_range_m": frame.peak_range_m,
            "scale": np.array(frame.scale, np.float32),
        }
    if frame.denoised is not None:
        row["denoised"] = frame.denoised
    return row


def denoise_images(images: NDArray[Any], file: IO[bytes], model: Model, *, in_order: bool) -> None:
    """Write the denoised `images` as a .npy. Unless they are `in_order`, each stands alone."""
    frames = model.sequence()
    write_npy_header(file, images.shape, np.dtype(np.float32))
    batches = (
        np.array_split(images, len(images) // BATCH_IMAGES + 1) if images.ndim > 2 else [images]
    )
    for batch in progress(batches, "Denoising"):
        file.write(frames.denoise(batch, independent=not in_order).data)
