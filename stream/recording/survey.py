"""One pass over a recording: what it holds and lacks, and optionally a sound copy of it."""

from msgspec import Struct

from clearecho.stream.control import Controls
from clearecho.stream.gaps import GapCounter
from clearecho.stream.messages import Capture, End, Header, Raw, Snapshot
from clearecho.stream.progress import progress
from clearecho.stream.recording.reader import Recording
from clearecho.stream.recording.scan import Damage
from clearecho.stream.recording.writer import RecordingWriter


class Gap(Struct):
    after_s: float
    until_s: float
    frames: int  # that are known to be missing
    restart: bool  # the source began anew without ending, so its last frames may be missing too


class Change(Struct):
    time_s: float
    controls: Controls


class Survey(Struct, kw_only=True):
    files: int
    bytes: int
    sensor: str
    origin: str
    contents: str
    calibrated: bool
    start_wall_ns: int
    duration_s: float = 0.0
    frames: int = 0
    snapshots: int = 0
    malformed: int = 0
    gaps: list[Gap] = []
    changes: list[Change] = []
    damage: list[str] = []


def survey(recording: Recording, copy: RecordingWriter | None = None) -> Survey:
    first = recording.first
    found = Survey(
        files=len(recording.files),
        bytes=sum(file.stat().st_size for file in recording.files),
        sensor=first.header.sensor,
        origin=first.header.origin,
        contents=str(first.array)
        if isinstance(first, Raw)
        else f"3D images of {first.voxels.shape}",
        calibrated=isinstance(first, Raw) and first.calibration is not None,
        start_wall_ns=first.header.wall_ns,
    )
    gaps, controls = GapCounter(), Controls()
    open_run: Header | None = None
    for entry in progress(recording.entries(), "Reading", recording.count_hint()):
        if isinstance(entry, Damage):
            found.damage.append(str(entry))
            continue
        message, missing, restart = recording.message(entry), 0, False
        time_s = (entry.log_time_ns - recording.start_ns) / 1e9
        match message:
            case Snapshot():
                found.snapshots += 1
            case End(last=last):
                missing, open_run = gaps.see(last, arrived=False) if last else 0, None
            case _ if isinstance(message, Capture):
                header = message.header
                restart = open_run is not None and open_run.run_id != header.run_id
                missing, open_run = gaps.see(header), header
                found.frames += 1
                if header.origin not in found.origin:
                    found.origin += f" and {header.origin}"
                if header.controls != controls:
                    controls = header.controls
                    found.changes.append(Change(time_s, controls))
            case _:
                found.malformed += 1
                continue
        if missing or restart:
            found.gaps.append(Gap(found.duration_s, time_s, missing, restart))
        if isinstance(message, Capture):
            found.duration_s = max(found.duration_s, time_s)
        if copy:
            copy.add(entry.channel, entry.log_time_ns, entry.data, entry.sequence)
    return found
