import getpass
import json
import os
import socket
import subprocess

import numpy as np
import pytest

import standin
from clearecho.hw.walabot import checks
from clearecho.hw.walabot.checks import Examination, check_usb
from clearecho.hw.walabot.settings import DeviceSettings
from clearecho.hw.walabot.usb import UDEV_RULE, VAYYAR, usb_devices
from clearecho.stream import open_recording
from clearecho.stream.arrays import EU_BAND
from support import CLEARECHO, clearecho


def doctor(*args):
    done = subprocess.run([*CLEARECHO, "doctor", *map(str, args)], capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    return done


def report_of(path):
    text = str(np.load(path)["report"])
    for personal in (str(path.parent), standin.UID, getpass.getuser(), socket.gethostname()):
        assert personal not in text
    return {check["name"]: check["status"] for check in json.loads(text)["checks"]}


def test_a_sound_unit_passes_and_its_report_imports(sdk, display, tmp_path):
    report = tmp_path / "report.npz"
    doctor("--sdk", sdk.root, "--report", report)
    statuses = report_of(report)
    for name in ("sdk", "library", "profile", "band", "noise", "dead pairs", "frame rate"):
        assert statuses[name] == "ok"
    assert statuses["Qt"] == statuses["model"] == "ok"
    clearecho("import", report, "-o", tmp_path / "a.mcap")
    assert [frame.array.band for frame in open_recording(tmp_path / "a.mcap")] == [EU_BAND] * 3


def test_each_failure_comes_with_its_fix_and_the_report_names_no_path(sdk, tmp_path, monkeypatch):
    sdk.library.write_text("for another processor")
    monkeypatch.setenv("QT_QPA_PLATFORM", "no-such-plugin")
    done = doctor("--sdk", sdk.root, "--model", sdk.library, "--report", tmp_path / "report.npz")
    statuses = report_of(tmp_path / "report.npz")
    assert done.returncode == 1
    assert [statuses[name] for name in ("sdk", "library", "Qt", "model")] == ["ok", *["FAILED"] * 3]
    lines = done.stdout.splitlines()
    assert all("Fix: " in lines[at + 1] for at, line in enumerate(lines) if "FAILED" in line)


@pytest.mark.parametrize(
    ("unit", "name", "words"),
    [
        ({"dead": [[1, 2], [17, 8]]}, "dead pairs", "1-2, 17-8."),
        ({"noise_rms": 5e-3}, "noise", "e-03 rms"),
        ({"hiss_rms": 10}, "band", "no band of tones"),
    ],
)
def test_a_faulty_unit_fails_just_its_check(sdk, unit, name, words):
    sdk.set(scene="tour", **unit)
    (failed,) = (c for c in Examination(DeviceSettings(sdk=sdk.root)) if c.status != "ok" and c.fix)
    assert (failed.name, failed.status) == (name, "FAILED")
    assert words in failed.detail


def test_a_unit_that_is_slow_or_unlike_its_profile_fails(sdk, monkeypatch):
    monkeypatch.setattr(checks, "MIN_RATE_HZ", 1e6)
    monkeypatch.setitem(checks.PROFILES, "narrow", checks.PROFILES["narrow"]._replace(pairs=13))
    examination = Examination(DeviceSettings(sdk=sdk.root, profile="narrow"))
    assert [check.name for check in examination if check.fix] == ["profile", "frame rate"]


def test_usb_permissions_and_holders(tmp_path):
    def statuses():
        return {check.name: check for check in check_usb(usb_devices(tmp_path))}

    assert statuses()["USB"].status == "skipped"
    entry = tmp_path / "sys/bus/usb/devices/1-2"
    entry.mkdir(parents=True)
    assert "data cable" in statuses()["USB"].fix

    for name, text in {"idVendor": VAYYAR, "idProduct": "1000", "busnum": 1, "devnum": 7}.items():
        (entry / name).write_text(f"{text}\n")
    assert statuses()["USB"].status == "ok"
    assert str(UDEV_RULE) in statuses()["permissions"].fix
    assert f'ATTR{{idVendor}}=="{VAYYAR}"' in UDEV_RULE.read_text()

    node = tmp_path / "dev/bus/usb/001/007"
    node.parent.mkdir(parents=True)
    with node.open("w"):
        assert statuses()["permissions"].status == "ok"
        assert f"Process {os.getpid()} " in statuses()["in use"].detail
