"""The live chain's algorithms, run over files."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike, NDArray

from clearecho.lab.executor import Executor, Job, workspace
from clearecho.stream.control import NO_CONTROLS, Controls
from clearecho.stream.denoising.forward import BATCH_ROWS
from clearecho.stream.denoising.model import AnyModel
from clearecho.stream.denoising.swapping import SwappingDenoiser
from clearecho.stream.errors import UserError, log
from clearecho.stream.files import check_output, write_npy_header, write_npz_blocks
from clearecho.stream.imaging.imager import Imager
from clearecho.stream.imaging.settings import ImagingSettings
from clearecho.stream.messages import ANGLES_DEG, Denoised, Tracks
from clearecho.stream.progress import progress
from clearecho.stream.recording.reader import Recording, open_recording
from clearecho.stream.tracking.tracker import Tracker


def run_chain(
    recording: Recording,
    imaging: ImagingSettings,
    model: str | None,
    controls: Controls = NO_CONTROLS,
    start_s: float = 0.0,
    *,
    track: bool = True,
) -> Iterator[tuple[Denoised, Tracks]]:
    """What the live nodes would publish for each frame from `start_s` on.

    Without `track` the tracker is blind, which saves nearly half of the time.
    """
    imager = Imager(replace(imaging, detect=track))
    denoiser, tracker = SwappingDenoiser(model), Tracker()
    frames = recording.play(start_s, imaging)
    if controls != NO_CONTROLS:
        frames = (replace(frame, header=frame.header.under(controls)) for frame in frames)
    for image in imager.images(frames):
        results = denoiser.process(image), tracker.process(image)
        if not image.header.preroll:
            yield results


def process_recording(
    path: Path,
    file: IO[bytes],
    imaging: ImagingSettings,
    model: str | None,
    controls: Controls = NO_CONTROLS,
    *,
    scratch: Path,
) -> int:
    """Write a .npz with a row for each of the recording's frames. Returns their number."""
    recording = open_recording(path)
    results = run_chain(recording, imaging, model, controls)
    return write_results(
        path, progress(results, "Processing", recording.count_hint()), file, scratch
    )


def write_results(
    path: Path, results: Iterable[tuple[Denoised, Tracks]], file: IO[bytes], scratch: Path
) -> int:
    results = iter(results)
    first, first_tracks = next(results)
    count = 0
    fixed: dict[str, ArrayLike] = {"range_m": first.range_m, "origin": first.header.origin}
    if first.image is not None:
        fixed |= {"azimuth_deg": ANGLES_DEG, "elevation_deg": ANGLES_DEG}

    def rows() -> Iterator[dict[str, NDArray[Any]]]:
        nonlocal count
        for frame, people in chain([(first, first_tracks)], results):
            if _layout(frame) != _layout(first):
                raise UserError(
                    f"The origin, sensor or use of a model changes at {frame.header.time_s:.1f} s "
                    f"of {path}, so its frames do not fit one table. Process the parts on their "
                    "own, or give --model."
                )
            row = _row(frame)
            if frame.image is not None:
                tracks = [(count, track.id, *track.position_m) for track in people.tracks]
                row["tracks"] = np.reshape(tracks, (-1, 5))
            count += 1
            yield row
        if frame.learning:
            log.warning(
                "All of %s went into learning the background, so little shows. "
                "Give a recording of the empty room with --background.",
                path,
            )

    write_npz_blocks(file, fixed, rows(), scratch)
    return count


def process_many(
    outputs: Mapping[Path, Path],
    imaging: ImagingSettings,
    model: str | None,
    controls: Controls,
    executor: Executor,
    *,
    force: bool,
) -> None:
    """Write each output from its recording. None appears until all are done."""
    # A worker may be in any folder, so every path is made whole.
    background, calibration = (
        p and p.absolute() for p in (imaging.background, imaging.calibration)
    )
    imaging = replace(imaging, background=background, calibration=calibration)
    named = Path(model).absolute() if model and Path(model).is_file() else model
    first, *others = outputs
    with workspace(first.parent / "process" if others else first) as folder:
        jobs = [
            Job.of(
                folder, _process, path.absolute(), imaging, named, controls, str(output.absolute())
            )
            for output, path in outputs.items()
        ]
        for output, done in zip(outputs, executor.run(jobs, "Processing"), strict=True):
            check_output(output, force=force)
            done.replace(output)


def _process(
    file: IO[bytes],
    path: Path,
    imaging: ImagingSettings,
    named: Path | str | None,
    controls: Controls,
    output: str,
) -> None:
    model = str(named) if named else None
    controls = replace(controls, model=model)
    process_recording(path, file, imaging, model, controls, scratch=Path(output).parent)


def _layout(frame: Denoised) -> object:
    axis = frame.first_range_m, frame.range_step_m, len(frame.range_profile)
    return frame.header.origin, frame.aperture, axis, frame.denoised is None


def _row(frame: Denoised) -> dict[str, NDArray[Any]]:
    row = {
        "time_s": np.array(frame.header.time_s),
        "sequence": np.array(frame.header.sequence),
        "range_profile": frame.range_profile,
    }
    if frame.image is not None and frame.peak_range_m is not None:
        row |= {
            "image": frame.image,
            "peak_range_m": frame.peak_range_m,
            "scale": np.array(frame.scale, np.float32),
        }
    if frame.denoised is not None:
        row["denoised"] = frame.denoised
    return {name: values[None] for name, values in row.items()}


def denoise_images(
    images: NDArray[Any], file: IO[bytes], model: AnyModel, *, in_order: bool
) -> None:
    """Write the denoised `images` as a .npy. Unless they are `in_order`, each stands alone."""
    denoiser = model.sequence() if in_order else model
    write_npy_header(file, images.shape, np.dtype(np.float32))
    cuts = range(BATCH_ROWS, len(images) if images.ndim > 2 else 0, BATCH_ROWS)
    batches = np.split(images, list(cuts))
    for batch in progress(batches, "Denoising"):
        file.write(denoiser.denoise(batch).data)
