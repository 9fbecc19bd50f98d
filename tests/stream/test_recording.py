import math
import stat

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcap.reader import make_reader
from msgspec.structs import replace

from clearecho.stream import open_recording
from clearecho.stream.arrays import WALABOT
from clearecho.stream.errors import UserError
from clearecho.stream.messages import End, Raw, Stamper
from clearecho.stream.recording import scan, writer
from clearecho.stream.recording.scan import Damage, Entry, Scanner
from clearecho.stream.recording.segments import LiveRecording
from clearecho.stream.recording.settings import RecordingSettings
from clearecho.stream.recording.survey import survey
from support import record, simulated

SMALL = replace(WALABOT, pairs=WALABOT.pairs[:2])
COUNT = 60


def frames(count=COUNT):
    stamper, rng = Stamper("test", "live"), np.random.default_rng(0)
    for index in range(count):
        tones = rng.random((2, 274), np.float32).view(np.complex64)
        yield Raw(header=stamper.stamp(index / 10), array=SMALL, tones=tones)


def sequences(path):
    return [frame.header.sequence for frame in open_recording(path)]


def live(folder, messages, **settings):
    with LiveRecording(folder, RecordingSettings(**settings)) as recording:
        for message in messages:
            recording.write(message)
    return folder


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """A file of several chunks: its path, bytes and entries."""
    path = tmp_path_factory.mktemp("whole") / "whole.mcap"
    with path.open("wb") as file, writer.RecordingWriter(file) as recording:
        for frame in frames():
            recording.write(frame)
            if frame.header.sequence % 7 == 6:
                recording.sync()
    with Scanner(path) as scanner:
        return path, path.read_bytes(), list(scanner.entries())


def test_the_stock_libraries_read_it(whole):
    with whole[0].open("rb") as file:
        stored = list(make_reader(file, validate_crcs=True).iter_messages("raw"))
    _, (_, last) = msgpack.unpackb(stored[-1][2].data)
    assert (len(stored), last["header"]["sequence"]) == (COUNT, COUNT - 1)
    assert stored[-1][2].log_time - stored[0][2].log_time == 5_900_000_000


def test_it_reads_back_as_a_replay_with_no_damage(whole):
    assert all(isinstance(entry, Entry) for entry in whole[2])
    for back, frame in zip(open_recording(whole[0]), frames(), strict=True):
        assert np.array_equal(back.tones, frame.tones)
        assert (back.header.source, back.header.origin) == ("replay", "live")
        assert back.header.time_s == frame.header.time_s


@given(st.data())
def test_cut_at_any_byte_it_gives_every_whole_frame(whole, data):
    path, content, entries = whole
    size = data.draw(st.integers(entries[0].stop, len(content) - 1))
    (cut := path.with_name("cut.mcap")).write_bytes(content[:size])
    assert sequences(cut) == [entry.sequence for entry in entries if entry.stop <= size]
    assert "cut short" in survey(open_recording(cut)).damage[0]


@given(st.data(), st.binary(min_size=1, max_size=6000))
def test_damage_costs_only_the_frames_that_it_touches(whole, data, junk):
    path, content, entries = whole
    start = data.draw(st.integers(0, len(content) - len(junk)))
    stop = start + len(junk)
    (damaged := path.with_name("damaged.mcap")).write_bytes(content[:start] + junk + content[stop:])
    saved = list(open_recording(damaged))
    untouched = {e.sequence for e in entries if e.stop <= start or e.start >= stop}
    assert untouched <= {frame.header.sequence for frame in saved}
    originals = list(frames())
    assert all(np.array_equal(f.tones, originals[f.header.sequence].tones) for f in saved)
    assert len(saved) == COUNT or survey(open_recording(damaged)).damage


def test_a_repaired_copy_is_sound_and_keeps_the_gap(whole, tmp_path):
    _, content, entries = whole
    at = entries[20].start + 500
    (tmp_path / "bad.mcap").write_bytes(
        content[:at] + bytes(10) + content[at + 10 : entries[50].start + 9]
    )
    with (tmp_path / "good.mcap").open("w+b") as file:
        with writer.RecordingWriter(file) as copy:
            assert len(survey(open_recording(tmp_path / "bad.mcap"), copy).damage) == 2
        file.seek(0)
        assert len(list(make_reader(file, validate_crcs=True).iter_messages())) == 49
    found = survey(open_recording(tmp_path / "good.mcap"))
    assert (found.damage, [(gap.frames, gap.until_s) for gap in found.gaps]) == ([], [(1, 2.1)])


def test_frames_missed_at_the_very_end_are_a_gap(tmp_path):
    *kept, _, last = frames(10)
    found = survey(open_recording(record(tmp_path / "end.mcap", [*kept, End(last.header)])))
    assert [gap.frames for gap in found.gaps] == [2]


def test_a_newer_format_is_refused_by_name(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "FORMAT_VERSION", 2)
    with pytest.raises(UserError, match=r"format 2.*Upgrade"):
        open_recording(record(tmp_path / "new.mcap", frames(1)))


@given(st.floats(0, 5.9))
def test_a_seek_lands_on_the_first_frame_not_before_it(whole, start_s):
    start_s = round(start_s, 3)
    shown = [f.header for f in open_recording(whole[0]).play(start_s) if not f.header.preroll]
    assert [h.sequence for h in shown] == list(range(math.ceil(round(start_s * 10, 6)), COUNT))


def test_a_seek_reads_no_more_of_a_long_recording_than_of_a_short_one(tmp_path, monkeypatch):
    def reads(count):
        path, calls = record(tmp_path / f"{count}.mcap", frames(count)), []
        read = scan.os.pread
        with monkeypatch.context() as patch:
            patch.setattr(scan.os, "pread", lambda *call: calls.append(1) or read(*call))
            recording = open_recording(path)
            next(f for f in recording.play(recording.duration_s - 1) if not f.header.preroll)
        return len(calls)

    assert reads(10_000) < 1.5 * reads(500)


@pytest.mark.parametrize(("rule", "count"), [({"segment_s": 1.0}, 6), ({"segment_mb": 1.0}, 3)])
def test_segments_roll_and_each_stands_alone(tmp_path, rule, count):
    total = COUNT if "segment_s" in rule else 900
    files = sorted(live(tmp_path / "rec", frames(total), **rule).iterdir())
    assert len(files) == count
    assert (
        [n for file in files for n in sequences(file)]
        == sequences(tmp_path / "rec")
        == list(range(total))
    )
    assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o600}
    assert stat.S_IMODE((tmp_path / "rec").stat().st_mode) == 0o700
    assert open_recording(tmp_path / "rec").time_before(3.05) == 3.0


def test_only_a_rule_deletes_and_only_our_segments(tmp_path):
    folder = live(tmp_path / "rec", frames(), segment_s=1)
    (folder / "notes.txt").write_text("mine")
    assert len(sequences(live(folder, frames(), segment_s=1))) == 2 * COUNT
    assert sequences(live(folder, frames(), segment_s=1, keep_segments=2)) == list(range(40, 60))
    live(folder, frames(900), keep_gb=0.001, segment_s=5)
    assert 0.5e6 < sum(file.stat().st_size for file in folder.iterdir()) < 1.1e6
    assert (folder / "notes.txt").read_text() == "mine"


def test_a_folder_has_one_recorder_and_one_recording(tmp_path):
    with LiveRecording(tmp_path, RecordingSettings()), pytest.raises(UserError, match="Another"):
        LiveRecording(tmp_path, RecordingSettings())
    record(tmp_path / "holiday.mcap", frames(1))
    with pytest.raises(UserError, match="holiday"):
        LiveRecording(tmp_path, RecordingSettings())


@pytest.mark.parametrize("jump_s", [-86_400, 86_400])
def test_a_jump_of_the_wall_clock_moves_no_frame(tmp_path, jump_s):
    def jumped(frame):
        wall_ns = frame.header.wall_ns + jump_s * 10**9 * (frame.header.sequence > 25)
        return replace(frame, header=replace(frame.header, wall_ns=wall_ns))

    folder = live(tmp_path / "rec", map(jumped, frames()), segment_s=1)
    live(folder, (replace(f, header=replace(f.header, wall_ns=0)) for f in frames(2)))
    times_s = [frame.header.time_s for frame in open_recording(folder)]
    assert times_s == pytest.approx([*np.arange(COUNT) / 10, 5.9, 6.0])
    assert [gap.restart for gap in survey(open_recording(folder)).gaps] == [True]


def test_what_is_no_recording_is_refused(tmp_path):
    for content in (b"", scan.MAGIC, b"\x05" * 100_000):
        (tmp_path / "x.mcap").write_bytes(content)
        with Scanner(tmp_path / "x.mcap") as scanner:
            assert [type(entry) for entry in scanner.entries()] == [Damage]
        with pytest.raises(UserError, match="no whole frame"):
            open_recording(tmp_path / "x.mcap")


def test_simulated_frames_are_not_added_to_live_ones(tmp_path):
    folder = live(tmp_path / "rec", frames(2))
    with pytest.raises(UserError, match="holds live frames"):
        live(folder, simulated(1))
    record(folder / "00000001.mcap", simulated(1))
    assert survey(open_recording(folder)).origin == "live and simulated"


def test_a_restarted_recorders_parts_open_as_one_with_the_gap_between(tmp_path):
    path, all_frames = tmp_path / "one.mcap", list(frames(20))
    for part, resume in ((all_frames[:5], False), (all_frames[8:], True)):
        with LiveRecording(path, RecordingSettings(), resume=resume) as recording:
            for frame in part:
                recording.write(frame)
    assert sequences(path) == [*range(5), *range(8, 20)]
    assert [gap.frames for gap in survey(open_recording(path)).gaps] == [3]
    later = replace(all_frames[0].header, wall_ns=all_frames[0].header.wall_ns + 10**11)
    assert sequences(live(path, [replace(all_frames[0], header=later)], force=True)) == [0]
