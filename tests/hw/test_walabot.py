"""The driver, on the stand-in SDK."""

import os
import signal

import numpy as np
import psutil
import pytest

import standin
from clearecho.hw.sim.flaws import pair_flaws
from clearecho.hw.sim.scenes import SCENES
from clearecho.hw.sim.simulator import Simulator
from clearecho.hw.walabot import sdk as loader
from clearecho.hw.walabot.change import SCANS, background_changed
from clearecho.hw.walabot.errors import SensorError
from clearecho.hw.walabot.sensor import Sensor
from clearecho.hw.walabot.settings import DeviceSettings
from clearecho.stream.arrays import EU_BAND, US_BAND, WALABOT

both_generations = pytest.mark.parametrize("sdk", ["1.0", "1.2"], indirect=True)


def connect(sdk, **settings):
    return Sensor(DeviceSettings(sdk=sdk.root, **settings))


@pytest.mark.parametrize(
    ("sdk", "first", "last"),
    [("1.0", "SetSettingsFolder", []), ("1.2", "Initialize", ["Clean"])],
    indirect=["sdk"],
)
def test_each_generation_is_driven_in_its_order_and_released(sdk, first, last):
    sdk.inject("chatter")
    with connect(sdk, uid=standin.UID) as sensor:
        sensor.tones()
    assert sdk.calls == [first, "Connect", "SetProfile", "Start", "Stop", "Disconnect", *last]


@pytest.mark.parametrize(
    ("profile", "unit", "pairs", "tones", "path", "scale"),
    [
        ("sensor", {}, 40, EU_BAND.count, "fast", 1),
        ("sensor", {"band": "us"}, 40, US_BAND.count, "fast", 1),
        ("narrow", {}, 12, EU_BAND.count, "fast", 1),
        ("short-range", {}, 153, 67, "fast", 1),
        ("narrow", {"hiss_rms": 2e-5}, 12, EU_BAND.count, "full FFT", 1),
        ("narrow", {"wrapper_scale": 2}, 12, EU_BAND.count, "plain", 2),
    ],
)
def test_every_path_gives_the_simulators_tones(sdk, profile, unit, pairs, tones, path, scale):
    sdk.set(noise_rms=0, **unit)
    sdk.inject("calibrating")
    with connect(sdk, profile=profile) as sensor:
        info, got = sensor.info, sensor.tones()
    assert (got.shape, info.path) == ((pairs, tones), path)
    expected = scale * Simulator(SCENES["empty"]._replace(noise_rms=0), info.array).sweep(0).tones
    np.testing.assert_allclose(got, expected, atol=5e-3 * np.abs(expected).max())


@both_generations
@pytest.mark.parametrize(
    ("fault", "stage", "fix"),
    [
        ("unplugged", "device", "data cable"),
        ("no-permission", "device", "clearecho doctor"),
        ("creator", "profile", "Pro or Developer"),
    ],
)
def test_a_failure_to_connect_names_its_fix(sdk, fault, stage, fix):
    sdk.inject(fault)
    with pytest.raises(SensorError, match=fix) as caught:
        connect(sdk)
    assert caught.value.stage == stage
    assert ("Start" in sdk.calls) == ("Disconnect" in sdk.calls)


def test_the_internal_error_of_sdk_1_2_names_the_version_that_works(sdk):
    sdk.inject("internal-error")
    with pytest.raises(SensorError, match=r"Install SDK 1\.0\.35"):
        connect(sdk)


def test_a_missing_or_unloadable_library_names_its_fix(sdk):
    moved = sdk.library.rename(sdk.root / "moved.so")
    with pytest.raises(SensorError, match="--sdk-library"):
        connect(sdk)
    sdk.library.write_text("for another processor")
    with pytest.raises(SensorError, match=r"ld\.so\.conf"):
        connect(sdk)
    connect(sdk, library=moved).close()


def test_a_wrong_id_lists_the_right_ones(sdk):
    with pytest.raises(SensorError, match=standin.UID):
        connect(sdk, uid="other")


def test_a_suspended_run_is_blamed_for_holding_the_device(sdk):
    with connect(sdk):
        (worker,) = (p for p in psutil.Process().children() if str(sdk.root) in str(p.cmdline()))
        os.kill(worker.pid, signal.SIGSTOP)
        with pytest.raises(SensorError, match="suspended"):
            connect(sdk)
        os.kill(worker.pid, signal.SIGCONT)


@pytest.mark.parametrize("sdk", ["1.0"], indirect=True)
def test_a_crash_on_connecting_falls_back_to_the_plain_path(sdk):
    sdk.inject("crash")
    with connect(sdk, profile="narrow") as sensor:
        assert sensor.info.path == "plain"


@pytest.mark.parametrize("library", ["bin/WalabotAPI.dll", "bin/x64/WalabotAPIWindows.dll"])
def test_the_windows_layouts_are_found(tmp_path, monkeypatch, library):
    for name in ("python/WalabotAPI.py", library):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    with monkeypatch.context() as patch:
        patch.setattr(loader, "WINDOWS_SDK", tmp_path)
        patch.setattr("sys.platform", "win32")
        found = loader.find_library(loader.find_module(DeviceSettings()), DeviceSettings())
    assert found == tmp_path / library


@pytest.mark.parametrize("seed", range(5))
def test_people_and_drift_are_no_change_of_background_but_a_new_place_or_phase_is(seed):
    room = Simulator(SCENES["tour"], WALABOT, seed)
    elsewhere = Simulator(SCENES["tour"]._replace(furniture=11), WALABOT, seed)  # same coupling

    def scans(simulator, start_s):
        return np.array([simulator.sweep(start_s + scan / 30).tones for scan in range(SCANS)])

    before = scans(room, 3.0)
    assert not background_changed(before, scans(room, 20.0))
    assert background_changed(before, before * pair_flaws(WALABOT, seed))
    assert background_changed(before, scans(elsewhere, 3.0))
