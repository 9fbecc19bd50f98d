"""Pairs from a user's own recordings, imaged just as the live chain would."""

import math
from collections.abc import Iterator
from dataclasses import replace as with_fields
from itertools import pairwise
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from clearecho.hw.sim import echoes
from clearecho.lab.data.pairs import Pairs
from clearecho.lab.data.studio import Studio
from clearecho.stream.denoising.denoiser import follows
from clearecho.stream.errors import UserError, log
from clearecho.stream.imaging.imager import Imager
from clearecho.stream.imaging.settings import ImagingSettings
from clearecho.stream.messages import ANGLES_DEG, DARK, Capture, Floats, Image, Raw, Snapshot, Tones
from clearecho.stream.progress import progress
from clearecho.stream.recording.reader import open_recording

MAX_FRAMES = 200_000
WANTED_PAIRS, MAX_COPIES = 30_000, 16  # a short recording is cluttered several times over
STRETCH, MILDER_DB = 64, 20  # half the stretches of this many frames are up to this much milder
VENDOR_BEAM_DEG = (28.0, 46.0)  # the full width at half height, in elevation and azimuth


def recorded_pairs(clean: Path, cluttered: Path, imaging: ImagingSettings) -> Pairs:
    """Each cluttered frame with the clean one nearest in time, counted from each one's start."""
    twins, frames = (images(captures(path), path, imaging) for path in (clean, cluttered))
    if twins[0].aperture != frames[0].aperture:
        raise UserError(
            f"{clean} is from {twins[0].aperture}, but {cluttered} is from {frames[0].aperture}. "
            "Record both with one sensor."
        )
    clean_s = np.array([twin.header.time_s for twin in twins])
    slack_s = float(np.median(np.diff(clean_s))) if len(twins) > 1 else 0.0
    kept = [f for f in frames if clean_s[0] - slack_s <= f.header.time_s <= clean_s[-1] + slack_s]
    if not kept:
        raise UserError(f"{clean} and {cluttered} share no time. Record the same motion in both.")
    if len(kept) < 0.9 * len(frames):
        log.warning("%s is the shorter, so only %d frames have a twin.", clean, len(kept))
    times_s = [frame.header.time_s for frame in kept]
    nearest = np.rint(np.interp(times_s, clean_s, np.arange(len(twins)))).astype(int)
    return _sequences([twins[k] for k in nearest], kept)


def cluttered_pairs(
    path: Path, imaging: ImagingSettings, *, clutter_db: float, snr_db: float, seed: int
) -> Pairs:
    """A clean recording with the paper's random ghosts and noise, at ratios of mean image power.

    Traces get them before imaging. The vendor's 3D images get them added to the frontal image.
    """
    rng = np.random.default_rng(seed)
    twins = images(captures(path), path, imaging)
    lit = [np.asarray(twin.image) * twin.scale for twin in twins if _shows_someone(twin)]
    if not lit:
        raise UserError(f"Nobody shows in {path}. Record someone who moves about the room.")
    power = float(np.mean(np.square(lit)))
    first, copies = open_recording(path).first, []
    studio = Studio(first.array, rng) if isinstance(first, Raw) else None
    for _ in range(min(math.ceil(WANTED_PAIRS / len(twins)), MAX_COPIES)):
        # A model that has met only the worst case does badly on a milder one.
        milder_db = rng.uniform(-MILDER_DB, MILDER_DB, (len(twins) // STRETCH + 1, 2)).clip(0)
        ratios_db = np.repeat(milder_db + np.array([clutter_db, snr_db]), STRETCH, axis=0)
        powers = (power / 10 ** (ratios_db[: len(twins)] / 10)).tolist()
        if studio:
            spoiled = _with_ghosts(path, studio, twins, powers)
            copies.append(_sequences(twins, images(spoiled, path, imaging)))
        else:
            frames = [
                _with_blobs(twin, rng, *each) for twin, each in zip(twins, powers, strict=True)
            ]
            pairs = _sequences(twins, frames)
            copies.append(with_fields(pairs, range_m=None, scale=None, time_s=None))
    return Pairs.joined(copies)


def captures(path: Path) -> Iterator[Capture | Snapshot]:
    recording = open_recording(path)
    if recording.count_hint() > MAX_FRAMES:
        raise UserError(f"{path} has over {MAX_FRAMES:,} frames, the limit. Use a part of it.")
    yield from progress(recording.play(), f"Imaging {path.name}", recording.count_hint())


def images(
    captures: Iterator[Capture | Snapshot], path: Path, imaging: ImagingSettings
) -> list[Image]:
    frames = [f for f in Imager(imaging).images(captures) if not (f.learning or f.header.preroll)]
    if not frames:
        raise UserError(f"All of {path} went into learning the background. Record for longer.")
    if {frame.aperture for frame in frames} != {frames[0].aperture} or frames[0].aperture is None:
        raise UserError(f"{path} must give images throughout, from one array of antenna pairs.")
    return frames


def _shows_someone(frame: Image) -> bool:
    return bool(np.asarray(frame.image).max() > DARK)


def _sequences(twins: list[Image], frames: list[Image]) -> Pairs:
    """The frames as pairs, parted wherever the live denoiser would start afresh."""
    clean = [np.asarray(twin.image) * _shows_someone(twin) for twin in twins]
    gaps = [not follows(b.header, a.header) for a, b in pairwise(frames)]
    return with_fields(Pairs.of_frames(clean, frames), sequence=np.cumsum([False, *gaps]))


def _with_ghosts(
    path: Path, studio: Studio, twins: list[Image], powers: list[list[float]]
) -> Iterator[Capture | Snapshot]:
    """Frames that go into learning the background stay as they are."""
    wanted = {twin.header: each for twin, each in zip(twins, powers, strict=True)}
    for frame in captures(path):
        if isinstance(frame, Raw) and frame.header in wanted:
            clutter_power, noise_power = wanted[frame.header]
            tones: Tones = frame.tones + studio.noise(noise_power)
            tones += echoes.echo_tones(frame.array, studio.ghosts(clutter_power))
            frame = replace(frame, tones=tones)
        yield frame


def _with_blobs(
    frame: Image, rng: np.random.Generator, clutter_power: float, noise_power: float
) -> Image:
    """The paper's own way: a complex sum of the image, beam-shaped ghosts and white noise."""
    ghosts = echoes.random_clutter(rng, 1.0)
    x, y, _ = (ghosts.points_m / np.linalg.norm(ghosts.points_m, axis=1, keepdims=True)).T
    rows, columns = (
        0.5 ** ((2 * (ANGLES_DEG - np.degrees(np.arcsin(sines))[:, None]) / width_deg) ** 2)
        for sines, width_deg in zip((y, x), VENDOR_BEAM_DEG, strict=True)
    )
    blobs = (rows.T * ghosts.amplitudes) @ columns
    noise = rng.normal(size=(*blobs.shape, 2)) @ (1, 1j)
    total = np.asarray(frame.image) * frame.scale + noise * math.sqrt(noise_power / 2)
    total += blobs * math.sqrt(clutter_power / np.mean(np.abs(blobs) ** 2))
    scale = max(float(np.abs(total).max()), frame.scale)
    image: Floats = (np.abs(total) / scale).astype(np.float32)
    return replace(frame, image=image, scale=scale)
