"""The imaging algorithm that live runs, replays and `clearecho process` share."""

import math
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from clearecho.stream.arrays import RadarArray
from clearecho.stream.calibration import Calibration
from clearecho.stream.calibration_file import read_calibration
from clearecho.stream.errors import log
from clearecho.stream.imaging.background import Background
from clearecho.stream.imaging.beamforming import Beamformer
from clearecho.stream.imaging.empty_room import read_empty_room
from clearecho.stream.imaging.grid import NoAnglesError, virtual_grid
from clearecho.stream.imaging.ranging import RangeTransform
from clearecho.stream.imaging.settings import ImagingSettings
from clearecho.stream.imaging.volumes import VolumeImager
from clearecho.stream.messages import Capture, Floats, Image, Raw, Tones

# Full scale is at least this many times the rms noise in a beam. The noise peaks at about
# three times its rms somewhere in the view, so an empty room stays near 0.2.
NOISE_MULTIPLE = 15.0


class ToneImager:
    """Images one run of one array."""

    def __init__(
        self,
        array: RadarArray,
        settings: ImagingSettings,
        empty_room: Tones | None = None,
        calibration: Calibration | None = None,
    ) -> None:
        self._correction = calibration.correction(array) if calibration else None
        if calibration and calibration.mirror:
            settings = replace(settings, mirror=True)
        self._ranging = ranging = RangeTransform(array, settings)
        self._background = Background(
            ranging.shape,
            len(array.pairs),
            None if empty_room is None else self._echoes(empty_room),
        )
        self._beamformer = None
        try:
            self._beamformer = Beamformer(array, virtual_grid(array, settings), ranging.range_m)
        except NoAnglesError as reason:
            log.info("Range profiles only, with no images: %s.", reason)

    def _echoes(self, tones: Tones) -> Floats:
        return self._ranging(tones if self._correction is None else tones * self._correction)

    def process(self, raw: Raw) -> Image:
        echoes = self._echoes(raw.tones)
        profile, noise_power = self._background.remove(echoes, raw.header.time_s)
        aperture, image, peak_range_m, scale = None, None, None, 0.0
        if beamformer := self._beamformer:
            aperture = beamformer.aperture
            min_scale = NOISE_MULTIPLE * math.sqrt(noise_power * beamformer.noise_gain)
            image, peak_range_m, scale = beamformer(echoes, min_scale)
        return Image(
            header=raw.header,
            first_range_m=self._ranging.first_m,
            range_step_m=self._ranging.step_m,
            range_profile=profile,
            learning=self._background.learning,
            aperture=aperture,
            scale=scale,
            image=image,
            peak_range_m=peak_range_m,
        )


class Imager:
    """Images any capture, and starts afresh whenever the run, array or calibration changes."""

    def __init__(self, settings: ImagingSettings) -> None:
        self.settings = settings
        self._empty_room = read_empty_room(settings.background) if settings.background else None
        named = settings.calibration
        self._calibration = read_calibration(named).calibration if named else None
        self._stream: object = None
        self._process: Callable[[Any], Image]

    def process(self, frame: Capture) -> Image:
        stream: object
        if isinstance(frame, Raw):
            stream = (frame.header.run_id, frame.array, frame.calibration)
        else:
            stream = (frame.header.run_id, frame.arena, frame.voxels.shape)
        if stream != self._stream:
            self._process = self._start(frame).process
            self._stream = stream
        return self._process(frame)

    def _start(self, frame: Capture) -> ToneImager | VolumeImager:
        if not isinstance(frame, Raw):
            return VolumeImager(frame, self.settings)
        empty_room = self._empty_room.tones_for(frame.array) if self._empty_room else None
        calibration = self._calibration or frame.calibration
        return ToneImager(frame.array, self.settings, empty_room, calibration)
