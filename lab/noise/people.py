"""Simulated people as a site's pictures would show them with no noise: as power, at any level.

They are drawn far more widely than people vary, so that a model also keeps a hand or a pet.
Whatever an array of levels does not say about its radar is drawn at random too.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d

from clearecho.hw.sim.corner import complex_normal
from clearecho.hw.sim.echoes import Scatterers, echo_tones, phasors, together
from clearecho.hw.sim.motion import CHANGE_S, Routine, Stay, Walk
from clearecho.hw.sim.scenes import Body
from clearecho.lab.data.bodies import Course, Vector, jointed, log_uniform, point_cloud
from clearecho.lab.data.shots import place
from clearecho.lab.noise.site import Frames, Site, View
from clearecho.lab.walls.people import TURN_S, acted
from clearecho.stream.arrays import LIGHT_M_PER_S
from clearecho.stream.imaging.imager import ToneImager
from clearecho.stream.messages import Floats, Raw, SignatureAxes, Stamper, Tones
from clearecho.stream.progress import progress
from clearecho.stream.signatures.transforms import doppler_power

MOTIONS = ("walk", "sit down", "stand up", "wave", "lie down", "breathe")
POSTURES = ("upright", "lying", "two people")  # what a single frontal image can show
CLIP_FRAMES, MOTION_S = 64, 5.0
MOTION_COUNT = 20 * len(MOTIONS)  # each is filmed several times, in other ways
POINTS_A_PART = 2
LIMB_SHARE = 0.3  # of the clips show only the quickest parts, as of a hand before the sensor
IMAGES_A_CLIP = 12  # take about as long to make


class People(NamedTuple):
    """Clips of `CLIP_FRAMES` columns, or frontal images. The activities take turns."""

    power: Floats  # (n, rows, columns)
    activities: tuple[str, ...]

    @property
    def labels(self) -> Frames:
        return np.arange(len(self.power)) % len(self.activities)

    def pictures(self, count: int, columns: int, rng: np.random.Generator) -> tuple[Floats, Frames]:
        """That many random cuts, and the activity in each."""
        clips = rng.integers(len(self.power), size=count)
        cuts = np.lib.stride_tricks.sliding_window_view(self.power, columns, axis=2)
        return cuts[clips, :, rng.integers(cuts.shape[2], size=count)], self.labels[clips]


def simulated_people(site: Site, clips: int, rng: np.random.Generator) -> People:
    view = site.view
    if view.axes is None:
        return People(_frontal(view, IMAGES_A_CLIP * clips, rng), POSTURES)
    motions = [_motion(MOTIONS[k % len(MOTIONS)], rng) for k in range(min(clips, MOTION_COUNT))]
    film = _spectrogram if view.kind == "doppler" else _profiles
    # An array of levels shows that its static echoes were removed by a notch at zero Doppler.
    levels_db = np.median(site.levels_db[:2000], axis=0)
    notched = levels_db[len(levels_db) // 2] < np.median(levels_db) - 10
    keep_static = (
        view.picture.keep_static if view.picture else view.kind == "doppler" and not notched
    )
    films = [
        film(motions[k % len(motions)], view, view.axes, keep_static, rng)
        for k in progress(range(clips), "Simulating people")
    ]
    return People(np.array(films, np.float32), MOTIONS)


class _Motion(NamedTuple):
    range_m: CubicSpline  # of each point of the body, over MOTION_S
    sizes: Vector

    def amplitudes(self, rng: np.random.Generator) -> Tones:
        """(looks, points): several antennas or ranges, each of which sees other phases."""
        sizes = self.sizes * np.exp(rng.uniform(0, 1) * rng.normal(size=len(self.sizes)))
        if rng.random() < LIMB_SHARE:
            speeds = np.abs(self.range_m(np.linspace(0, MOTION_S, 50), 1)).mean(axis=0)
            sizes *= (speeds / speeds.max()) ** 4
        looks = complex_normal(rng, rng.choice([1, 1, 2, 6]), len(sizes))
        return np.asarray(sizes * looks / np.abs(looks), np.complex64)

    def played(self, times_s: Vector, rng: np.random.Generator) -> Vector:
        """Each point's range, from a random moment on. A long clip plays back and forth."""
        times_s = times_s + rng.uniform(0, max(MOTION_S - times_s.max(), 0))
        return np.asarray(self.range_m(MOTION_S - np.abs(times_s % (2 * MOTION_S) - MOTION_S)))


def _motion(name: str, rng: np.random.Generator) -> _Motion:
    start, facing = (rng.uniform(-1, 1), rng.uniform(1.5, 4)), rng.normal(math.pi, 0.6)
    pause = Stay("stand", rng.uniform(0.5, 2), facing)
    there = (start[0] + rng.uniform(-2, 2), start[1] + rng.uniform(1, 5))
    speed = log_uniform(rng, 0.4, 1.6)
    routines: dict[str, list[Walk | Stay]] = {
        "walk": [Walk(there, speed), Walk(start, speed)],
        "sit down": [pause, Stay("sit", 9, facing)],
        "stand up": [Stay("sit", pause.duration_s + 0.5, facing), Stay("stand", 9, facing)],
        "wave": [pause._replace(duration_s=0.5), Stay("wave", 9, facing)],
        "lie down": [pause, Stay("lie", 9, facing)],
        "breathe": [Stay("stand", 9, facing)],
    }
    # The clip begins once the first posture has been taken up.
    lead_s = (
        rng.uniform(0, 6) if name == "walk" else CHANGE_S["sit" if name == "stand up" else "stand"]
    )
    body = Body(rng.uniform(1.5, 1.95), rng.uniform(0.85, 1.3), breath_hz=rng.uniform(0.15, 0.5))
    keys = acted(Routine(start, routines[name]), body, lead_s + MOTION_S)
    along = rng.random((POINTS_A_PART, 1, keys.radii_m.shape[1], 1))
    points_m = keys.starts_m + along * (keys.ends_m - keys.starts_m) - (0, rng.uniform(0.3, 2.5), 0)
    range_m = np.concatenate(np.linalg.norm(points_m, axis=3) - keys.radii_m, axis=1)
    times_s = np.arange(len(range_m)) / keys.rate_hz + TURN_S - lead_s
    # Nobody holds quite still, and no joint starts or stops in an instant.
    sway = np.sin(math.tau * (rng.uniform(0.1, 0.8, 3) * times_s[:, None] + rng.random(3)))
    range_m += sway @ rng.normal(0, log_uniform(rng, 2e-4, 4e-3), (3, range_m.shape[1]))
    eased_m = gaussian_filter1d(range_m, rng.uniform(0.02, 0.1) * keys.rate_hz, axis=0)
    return _Motion(CubicSpline(times_s, eased_m), np.tile(keys.radii_m[0], POINTS_A_PART) ** 1.5)


def _spectrogram(
    motion: _Motion, view: View, axes: SignatureAxes, keep_static: bool, rng: np.random.Generator
) -> Floats:
    """Half are true to the carrier, if that is known. The rest may have any pace and reach."""
    rows = view.shape[0]
    hop = max(axes.column_s * axes.step * rows, 1)  # in sweeps
    window = view.picture.window if view.picture else round(rows * log_uniform(rng, 0.22, 1.2))
    frames = np.arange(CLIP_FRAMES)[:, None] + np.arange(min(max(window, 4), rows)) / hop
    if axes.carrier_hz and rng.random() < 0.5:
        turns = 2 * axes.carrier_hz / LIGHT_M_PER_S * motion.played(frames * axes.column_s, rng)
    else:
        range_m = motion.played(frames / frames.max() * log_uniform(rng, 1.5, 10), rng)
        quickest_m = max(np.abs(np.diff(range_m, axis=1)).max(), 1e-12)  # in one sweep
        turns = rng.choice([-1, 1]) * log_uniform(rng, 0.05, 0.6) * range_m / quickest_m
    iq = phasors(turns) @ motion.amplitudes(rng).T
    return np.asarray(doppler_power(iq.swapaxes(1, 2), rows, keep_static=keep_static).mean(1).T)


def _profiles(
    motion: _Motion, view: View, axes: SignatureAxes, keep_static: bool, rng: np.random.Generator
) -> Floats:
    rows = view.shape[0]
    if view.array:
        band = view.array.band
        cell_rows = max(band.unambiguous_range_m / band.count / axes.step, 0.7)
        wavelength_m, row_m = band.wavelength_m, axes.step
    else:
        cell_rows = log_uniform(rng, 1, max(rows / 24, 2))
        wavelength_m, row_m = log_uniform(rng, 4e-3, 0.1), log_uniform(rng, 2, 12) / rows
    times_s = np.arange(CLIP_FRAMES) * min(axes.column_s, 0.2) * log_uniform(rng, 0.6, 1.6)
    range_m = motion.played(times_s, rng)
    places = (range_m - range_m.mean()) / row_m + rng.uniform(0, rows)
    # The transform of a Hann window, at each row's distance from each point.
    cells = np.linspace(-40, 40, 2001)
    pulse = np.sinc(cells) + (np.sinc(cells - 1) + np.sinc(cells + 1)) / 2
    pulses = np.interp((np.arange(rows)[:, None] - places[:, None]) / cell_rows, cells, pulse)
    echoes = pulses @ (phasors(2 * range_m / wavelength_m)[..., None] * motion.amplitudes(rng).T)
    if not keep_static and rng.random() < 0.7:  # the background holds a trace of the person
        echoes -= rng.uniform(0.3, 1) * echoes.mean(axis=0)
    return np.asarray(np.square(np.abs(echoes)).mean(axis=2).T, np.float32)


def _frontal(view: View, count: int, rng: np.random.Generator) -> Floats:
    """Through the live imager, whose clock stands still so that its background stays empty."""
    array, header = view.array, Stamper("people", "simulated").stamp(0.0)
    assert array is not None  # frontal images come only from recordings
    assert view.imaging is not None
    empty = np.zeros((len(array.pairs), array.band.count), np.complex64)
    imager, (near_m, far_m) = ToneImager(array, view.imaging, empty), view.imaging.ranges_m
    far_m = min(far_m, array.band.unambiguous_range_m, near_m + 6)

    def person(lying: bool) -> Scatterers:
        elevation_deg = rng.uniform(-42, 42) if lying or rng.random() < 0.4 else rng.normal(0, 9)
        range_m = near_m + rng.uniform(0.1, 0.95) * (far_m - near_m)
        centre_m = place(rng.uniform(-46, 46), elevation_deg, range_m)
        course = Course(centre_m, rng.random() * (not lying), rng.uniform(0, math.tau), lying)
        (body,) = (jointed if rng.random() < 0.4 else point_cloud)(rng, course, np.zeros(1))
        gain = log_uniform(rng, 0.5, 2) / math.sqrt(body.power or 1)
        return Scatterers(body.points_m, gain * body.amplitudes)

    images = np.empty((count, *view.shape), np.float32)
    for k in progress(range(count), "Simulating people"):
        posture = POSTURES[k % len(POSTURES)]
        bodies = [person(posture == "lying") for _ in range(1 + (posture == "two people"))]
        tones = echo_tones(array, together(bodies))
        images[k] = imager.process(Raw(header=header, array=array, tones=tones)).image
    return np.square(images)
