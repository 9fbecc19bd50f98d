"""The imaging algorithm that live runs, replays and `clearecho process` share."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace

from clearecho.stream.arrays import RadarArray
from clearecho.stream.calibration import Calibration
from clearecho.stream.calibration_file import read_calibration
from clearecho.stream.control import Controls
from clearecho.stream.errors import log
from clearecho.stream.imaging.background import Background
from clearecho.stream.imaging.beamforming import Beamformer
from clearecho.stream.imaging.detection import detect
from clearecho.stream.imaging.empty_room import read_empty_room
from clearecho.stream.imaging.grid import NoAnglesError, virtual_grid
from clearecho.stream.imaging.ranging import RangeTransform
from clearecho.stream.imaging.settings import ImagingSettings
from clearecho.stream.imaging.volumes import VolumeImager
from clearecho.stream.messages import Capture, Floats, Header, Image, Raw, Snapshot, Tones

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
        relearns: int = 0,
    ) -> None:
        self._correction = calibration.correction(array) if calibration else None
        if calibration and calibration.mirror:
            settings = replace(settings, mirror=True)
        self._calibration, self._pairs = calibration, len(array.pairs)
        self._ranging = ranging = RangeTransform(array, settings)
        given = None if empty_room is None else self._echoes(empty_room)
        self._background = Background(ranging.shape, self._pairs, given)
        self._detects, self._ranges_m = settings.detect, settings.ranges_m
        self._gate = (0, len(ranging.range_m))
        self._controls = Controls(relearns=relearns)
        self._beamformer = None
        try:
            self._beamformer = Beamformer(array, virtual_grid(array, settings), ranging.range_m)
        except NoAnglesError as reason:
            log.info("Range profiles only, with no images: %s.", reason)

    def _echoes(self, tones: Tones) -> Floats:
        return self._ranging(tones if self._correction is None else tones * self._correction)

    def process(self, raw: Raw) -> Image:
        if raw.header.controls != self._controls:
            self._obey(raw.header.controls)
        echoes = self._echoes(raw.tones)
        profile, noise_power = self._background.remove(echoes, raw.header.time_s)
        aperture, image, peak_range_m, scale, detections = None, None, None, 0.0, None
        if beamformer := self._beamformer:
            aperture = beamformer.aperture
            min_scale = NOISE_MULTIPLE * math.sqrt(noise_power * beamformer.noise_gain)
            image, peak_range_m, scale = beamformer(echoes, min_scale, self._gate)
            if self._detects and self._gate[0] < self._gate[1]:
                levels = self._background.static, profile, noise_power, beamformer.noise_gain
                detections = detect(
                    echoes, *levels, self._ranging.step_m, *self._gate, beamformer.tables
                )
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
            detections=detections,
        )

    def _obey(self, controls: Controls) -> None:
        if controls.relearns != self._controls.relearns:
            self._background = Background(self._ranging.shape, self._pairs, None)
        start, stop = np.searchsorted(self._ranging.range_m, controls.gate_m or (0, math.inf))
        self._gate, self._controls = (int(start), int(stop)), controls

    def snapshot(self, header: Header) -> Snapshot | None:
        if self._background.learning:
            return None
        echoes, signs_of_life = self._background.state()
        return Snapshot(
            header=header,
            ranges_m=self._ranges_m,
            calibration=self._calibration,
            echoes=echoes,
            signs_of_life=signs_of_life,
        )

    def restore(self, snapshot: Snapshot) -> None:
        """Take up a background, unless it was made with another range gate or calibration."""
        ours = self._ranging.shape, self._ranges_m, self._calibration
        if (snapshot.echoes.shape[1:], snapshot.ranges_m, snapshot.calibration) == ours:
            self._background.restore(
                snapshot.echoes, snapshot.signs_of_life, snapshot.header.time_s
            )
            self._controls = Controls(relearns=snapshot.header.controls.relearns)


class Imager:
    """Images any capture, and starts afresh whenever the run, array or calibration changes."""

    def __init__(self, settings: ImagingSettings) -> None:
        self.settings = settings
        self._empty_room = read_empty_room(settings.background) if settings.background else None
        named = settings.calibration
        self._calibration = read_calibration(named).calibration if named else None
        self._stream: object = None
        self._imager: Any = None
        self._offered: Snapshot | None = None

    def images(self, frames: Iterable[Capture | Snapshot]) -> Iterator[Image]:
        """One for each capture. A snapshot is a background to start from, should the capture after
        it be of its run."""
        for frame in frames:
            if isinstance(frame, Snapshot):
                self._offered = frame
            else:
                yield self.process(frame)

    def snapshot(self, header: Header) -> Snapshot | None:
        """The background after the frame just processed, once there is one."""
        return self._imager.snapshot(header) if isinstance(self._imager, ToneImager) else None

    def process(self, frame: Capture) -> Image:
        stream: object
        if isinstance(frame, Raw):
            stream = (frame.header.run_id, frame.array, frame.calibration)
        else:
            stream = (frame.header.run_id, frame.arena, frame.voxels.shape)
        if stream != self._stream:
            self._imager, self._stream = self._start(frame), stream
        if self._offered:
            self._take_up(self._offered, frame.header)
        image: Image = self._imager.process(frame)
        return image

    def _start(self, frame: Capture) -> ToneImager | VolumeImager:
        if not isinstance(frame, Raw):
            return VolumeImager(frame, self.settings)
        empty_room = self._empty_room.tones_for(frame.array) if self._empty_room else None
        calibration = self._calibration or frame.calibration
        relearns = frame.header.controls.relearns
        return ToneImager(frame.array, self.settings, empty_room, calibration, relearns)

    def _take_up(self, snapshot: Snapshot, header: Header) -> None:
        self._offered = None
        # The user's own --background goes before one that a recording holds.
        overruled = self._empty_room and header.source == "replay"
        ours = snapshot.header.run_id == header.run_id and isinstance(self._imager, ToneImager)
        if ours and not overruled:
            self._imager.restore(snapshot)
