"""`python -m bench.real_sites DATA OUT` writes two public data sets as the study reads them.

DATA/gestures holds Acconeer's A121 gestures (acconeer/acconeer-a121-gesture-control, Clear BSD),
with a `segments.csv` of file, label, start_frame and stop_frame. DATA/activities holds one
session of imec's PARrad, as extracted by adnankerem. Neither is shipped.
"""

import csv
import sys
from datetime import datetime
from pathlib import Path

import h5py
import numpy as np

from clearecho.stream.signatures.transforms import burst_spectrogram

SWEEP_HZ, FRAME_HZ = 1000, 57
ROW_S, MID_MOTION_S = 0.09, 4.0  # a motion starts some 2 s after its command


def gestures(folder: Path, out: Path) -> None:
    """A file for each recording, named so that every gesture's first take sorts first."""
    segments = list(csv.DictReader((folder / "segments.csv").read_text().splitlines()))
    for name in sorted({row["file"] for row in segments}):
        with h5py.File(folder / name) as file:
            frames = file["session/group_0/entry_0/result/frame"][:]
        signature = burst_spectrogram(
            frames["real"] + 1j * frames["imag"], SWEEP_HZ, FRAME_HZ, False
        )
        rows = [row for row in segments if row["file"] == name]
        middles = [(int(row["start_frame"]) + int(row["stop_frame"])) // 2 for row in rows]
        label, take = Path(name).stem.removeprefix("label_").split("_idx_")
        np.savez(
            out / f"gestures-{take}-{label}.npz",
            **signature._asdict(),
            activity=[row["label"] for row in rows],
            activity_s=signature.time_s[middles],
        )


def activities(folder: Path, out: Path) -> None:
    with h5py.File(folder / "set1WR14.h5") as file:
        levels = file["mDoppler"][:].T
    # The units are logarithmic but unstated. A Hann window puts the rows beside a static echo
    # 6.02 dB below it, which gives their size.
    usual, zero = np.median(levels, axis=1), len(levels) // 2
    units_per_db = (usual[zero] - usual[[zero - 1, zero + 1]].mean()) / 6.02
    time_s = ROW_S * np.arange(levels.shape[1])
    commands = list(csv.DictReader((folder / "timestamp_speech.csv").read_text().splitlines()))
    spoken = [datetime.fromisoformat(row["timestamp"]) for row in commands]
    middles_s = np.array([(each - spoken[0]).total_seconds() + MID_MOTION_S for each in spoken])
    within = middles_s < time_s[-1]
    np.savez(
        out / "activities.npz",
        time_s=time_s,
        doppler_hz=np.arange(len(levels)) - zero,  # in bins: their width is unstated too
        power_db=levels / units_per_db,
        activity=np.array([row["command"] for row in commands])[within],
        activity_s=middles_s[within],
    )


if __name__ == "__main__":
    data, out = map(Path, sys.argv[1:])
    out.mkdir(exist_ok=True)
    gestures(data / "gestures", out)
    activities(data / "activities", out)
