"""What travels between processes and into recordings."""

import secrets
import time
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from clearecho.stream.arrays import LIGHT_M_PER_S, RadarArray
from clearecho.stream.calibration import Calibration
from clearecho.stream.control import NO_CONTROLS, Controls

IMAGE_SIDE = 31
HALF_VIEW_DEG = 45.0
ANGLES_DEG = np.linspace(-HALF_VIEW_DEG, HALF_VIEW_DEG, IMAGE_SIDE)  # of columns, and of rows
DARK = 0.28  # an image that peaks lower than this shows only noise

Source = Literal["live", "simulated", "replay"]
Origin = Literal["live", "simulated", "imported"]
SignatureKind = Literal["doppler", "range"]
Floats = NDArray[np.float32]
Tones = NDArray[np.complex64]

_Name = Annotated[str, Meta(max_length=128)]
_Count = Annotated[int, Meta(ge=0)]
_Positive = Annotated[float, Meta(ge=0, le=1e30)]
_Metres = Annotated[float, Meta(ge=-1e4, le=1e4)]
_Degrees = Annotated[float, Meta(ge=-90, le=90)]


def _expect(name: str, array: NDArray[Any], dtype: type, shape: tuple[int, ...]) -> None:
    if array.dtype.type is not dtype or array.shape != shape or not shape:
        raise ValueError(f"{name} is {array.dtype} {array.shape}, not {np.dtype(dtype)} {shape}")


class Header(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Which frame this is. Whatever is computed from a frame keeps its header."""

    sensor: _Name
    source: Source  # how the frame reaches you now
    origin: Origin  # how it first came to be; a replay keeps this
    run_id: _Name  # changes whenever the stream starts afresh
    sequence: _Count
    time_s: Annotated[float, Meta(ge=0, le=1e10)]  # since the run or recording began
    monotonic_ns: _Count  # when the source sent it; comparable on one host only
    wall_ns: _Count  # when it was measured, since 1970
    controls: Controls = NO_CONTROLS
    preroll: bool = False  # sent after a seek only to bring the nodes up to date; not for display
    timed: bool = True  # False if it came from another host whose clock is not known well enough

    def under(self, controls: Controls) -> "Header":
        """With the operator's changes made on top of those that it has."""
        return replace(self, controls=controls.over(self.controls))

    @property
    def kind(self) -> str:
        """The origin, as a file must put it: what was live when it was taken is so no more."""
        return "recorded" if self.origin == "live" else self.origin

    @property
    def label(self) -> str:
        """What every display shows, so that nothing else passes for live data."""
        if self.source == "replay":
            return f"REPLAY of {self.kind} data"
        return self.source.upper()

    @property
    def age_s(self) -> float:
        """The time since the source, on this host, sent the frame."""
        return (time.monotonic_ns() - self.monotonic_ns) / 1e9


class Stamper:
    """Makes the headers of one run of one source."""

    def __init__(self, sensor: str, origin: Origin) -> None:
        self._sensor = sensor
        self._origin = origin
        self._run_id = secrets.token_hex(8)
        self._sequence = -1

    def stamp(self, time_s: float) -> Header:
        self._sequence += 1
        return Header(
            sensor=self._sensor,
            source="replay" if self._origin == "imported" else self._origin,
            origin=self._origin,
            run_id=self._run_id,
            sequence=self._sequence,
            time_s=time_s,
            monotonic_ns=time.monotonic_ns(),
            wall_ns=time.time_ns(),
        )


class Frame(Struct, frozen=True, kw_only=True, tag=str.lower):
    """A message about one instant."""

    header: Header


class Raw(Frame, frozen=True, kw_only=True, omit_defaults=True):
    """One sweep of every antenna pair.

    `tones` is (pairs, tones): the complex amplitude of each tone in the pair's trace. An echo
    at delay τ has the phase exp(−j2πfτ). They are as measured: the imager applies `calibration`.
    A pair that is listed several times was swept that often, evenly over the frame's period.
    """

    array: RadarArray
    tones: Tones
    calibration: Calibration | None = None  # the one in force when the frame was taken

    def __post_init__(self) -> None:
        _expect("tones", self.tones, np.complex64, (len(self.array.pairs), self.array.band.count))


class Arena(Struct, frozen=True, kw_only=True):
    """The first and last value along each axis of the vendor's 3D image."""

    theta_deg: tuple[_Degrees, _Degrees]
    phi_deg: tuple[_Degrees, _Degrees]
    range_m: tuple[_Positive, _Positive]

    def __post_init__(self) -> None:
        if not all(first < last for first, last in (self.theta_deg, self.phi_deg, self.range_m)):
            raise ValueError("each axis of the arena must run from a lower to a higher value")


class Volume(Frame, frozen=True, kw_only=True):
    """One 3D image from the vendor's `GetRawImage`: (theta, phi, range) in 0..255."""

    arena: Arena
    voxels: NDArray[np.uint8]

    def __post_init__(self) -> None:
        _expect("voxels", self.voxels, np.uint8, self.voxels.shape[:3])
        if self.voxels.ndim != 3 or min(self.voxels.shape) < 2:
            raise ValueError("voxels needs three axes, each of two or more values")


class Snapshot(Frame, frozen=True, kw_only=True):
    """The imager's background after the frame that the header names."""

    ranges_m: tuple[_Positive, _Positive]  # the least and most that the imager was set to
    calibration: Calibration | None  # that the echoes were corrected by
    echoes: Floats  # (static and recent, range bins, real and imaginary, pairs)
    signs_of_life: Floats  # (2, range bins)

    def __post_init__(self) -> None:
        bins, pairs = (*self.echoes.shape, 0, 0, 0, 0)[1:4:2]
        _expect("echoes", self.echoes, np.float32, (2, bins, 2, pairs))
        _expect("signs_of_life", self.signs_of_life, np.float32, (2, bins))


class Aperture(Struct, frozen=True, kw_only=True):
    """How a frontal image was formed. That sets the shape of its blobs, which a model learns."""

    method: Literal["fft", "vendor"]
    columns: _Count = 0
    rows: _Count = 0
    pitch_wavelengths: tuple[_Positive, _Positive] = (0.0, 0.0)  # along x and y

    def __str__(self) -> str:
        if self.method == "vendor":
            return "the vendor's GetRawImage"
        x, y = self.pitch_wavelengths
        return f"a {self.columns}×{self.rows} array at {x:.2f}×{y:.2f} wavelengths"


class Image(Frame, frozen=True, kw_only=True, omit_defaults=True):
    """What the imager makes of a frame. Input that gives no angles has only the profile.

    `image` is (elevation, azimuth) over `ANGLES_DEG`, linear in 0..1; times `scale` it is in
    the input's units, as `range_profile` is. `peak_range_m` is where each pixel peaked.
    `detections`, if asked for, has rows of x, y and z in metres and amplitude over the noise.
    """

    first_range_m: _Positive
    range_step_m: _Positive
    range_profile: Floats
    learning: bool = False  # the background is still being learned, so people may not show
    aperture: Aperture | None = None
    scale: _Positive = 0.0
    image: Floats | None = None
    peak_range_m: Floats | None = None
    detections: Floats | None = None

    def __post_init__(self) -> None:
        if self.detections is not None:
            _expect("detections", self.detections, np.float32, (self.detections.size // 4, 4))
        _expect("range_profile", self.range_profile, np.float32, (self.range_profile.size or 1,))
        if self.aperture is None and self.image is None and self.peak_range_m is None:
            return
        if self.aperture is None or self.image is None or self.peak_range_m is None:
            raise ValueError("aperture, image and peak_range_m come together or not at all")
        _expect("image", self.image, np.float32, (IMAGE_SIDE, IMAGE_SIDE))
        _expect("peak_range_m", self.peak_range_m, np.float32, (IMAGE_SIDE, IMAGE_SIDE))

    @property
    def range_m(self) -> NDArray[np.float64]:
        bins = np.arange(len(self.range_profile), dtype=np.float64)
        return self.first_range_m + self.range_step_m * bins


class Denoised(Image, frozen=True, kw_only=True):
    """An image with its denoised version, or with the reason why it has none."""

    denoised: Floats | None = None
    note: Annotated[str, Meta(max_length=1024)] = ""  # the model's name, or that reason

    def __post_init__(self) -> None:
        Image.__post_init__(self)
        if self.denoised is not None:
            shape = () if self.image is None else self.image.shape
            _expect("denoised", self.denoised, np.float32, shape)


class SignatureAxes(Struct, frozen=True, kw_only=True):
    """Rows are Doppler shifts in hertz, positive when approaching, or ranges in metres."""

    kind: SignatureKind
    first: Annotated[float, Meta(ge=-1e30, le=1e30)]
    step: _Positive
    column_s: _Positive  # 0 until a second frame has shown the rate
    carrier_hz: _Positive


class Signature(Frame, frozen=True, kw_only=True, omit_defaults=True):
    """The latest columns of a spectrogram or of range profiles. Each frame adds one, on the right.

    `image` is (rows, columns) in 0..1, linear in decibels: 1 is `peak_db`, and 0 is `span_db` less.
    """

    axes: SignatureAxes
    peak_db: Annotated[float, Meta(ge=-1e3, le=1e3)]
    span_db: _Positive
    image: Floats
    denoised: Floats | None = None
    note: Annotated[str, Meta(max_length=1024)] = ""  # the model's name, or why there is none

    def __post_init__(self) -> None:
        rows, columns = (*self.image.shape, 0, 0)[:2]
        for image in (self.image, self.denoised):
            if image is not None:
                _expect("a signature", image, np.float32, (rows or 1, columns or 1))

    @property
    def rows(self) -> NDArray[np.float64]:
        """Each row's Doppler shift or range."""
        return self.axes.first + self.axes.step * np.arange(len(self.image), dtype=np.float64)

    @property
    def unambiguous_m_per_s(self) -> float:
        """Of a spectrogram: anything faster shows at a wrong speed."""
        return -self.axes.first * LIGHT_M_PER_S / (2 * self.axes.carrier_hz or 1)


class Truth(Frame, frozen=True, kw_only=True):
    """What the simulator put in the room, as (n, 3) positions: no furniture, no ghosts."""

    people_m: Floats  # each person's chest
    scatterers_m: Floats
    amplitudes: Floats  # of each scatterer's echo, in trace units
    array: RadarArray | None = None  # that looks at them

    def __post_init__(self) -> None:
        _expect("people_m", self.people_m, np.float32, (self.people_m.size // 3, 3))
        _expect("amplitudes", self.amplitudes, np.float32, (self.amplitudes.size,))
        _expect("scatterers_m", self.scatterers_m, np.float32, (self.amplitudes.size, 3))


class Track(Struct, frozen=True, kw_only=True):
    id: _Count
    position_m: tuple[_Metres, _Metres, _Metres]
    velocity_m_per_s: tuple[_Metres, _Metres]  # along x and z


class Tracks(Frame, frozen=True, kw_only=True):
    """The people in view."""

    tracks: tuple[Track, ...]
    blind: bool = False  # it can't be told: the background is being learned, or there are no angles


class End(Struct, frozen=True, tag=str.lower):
    """The source has stopped, and no more frames will follow."""

    last: Header | None = None  # so that a receiver can tell if it missed the last ones


Capture = Raw | Volume
Message = Raw | Volume | Snapshot | Image | Denoised | Signature | Tracks | Truth | End
FrameT = TypeVar("FrameT", bound=Frame)

TOPICS: dict[str, tuple[type[Frame], ...]] = {
    "raw": (Raw, Volume, Snapshot),
    "truth": (Truth,),
    "image": (Image,),
    "denoised": (Denoised,),
    "tracks": (Tracks,),
    "doppler": (Signature,),
    "range": (Signature,),
}
