"""The capture node as a process, alone and in the chain, on the stand-in SDK."""

import json
import os
import signal
import subprocess
import sys
from itertools import islice

import psutil
import pytest

from clearecho.hw.walabot.errors import SensorError
from clearecho.hw.walabot.sdk import find_module
from clearecho.hw.walabot.settings import DeviceSettings
from clearecho.nodes.walabot import STEADY_FRAMES
from clearecho.stream import open_recording, subscribe
from support import ROOT, clearecho, figures, free_port, node_status, refused, status, wait_for


def read_until(process, words):
    assert any(words in line for line in process.stderr), f"it ended without saying {words!r}"


def test_the_whole_chain_runs_on_the_device_and_records(sdk, tmp_path):
    sdk.set(scene="tour")
    result = figures("run", "--sdk", sdk.root, "--frames", 10, "--record", tmp_path / "a.mcap")
    assert (result["source"], result["frames_sent"], result["frames_received"]) == ("live", 10, 10)
    assert [frame.header.origin for frame in open_recording(tmp_path / "a.mcap")] == ["live"] * 10
    assert sdk.calls[-2:] == ["Disconnect", "Clean"]


@pytest.mark.parametrize("plugged", [True, False])
def test_a_bare_run_takes_the_device_or_says_why_it_simulates(sdk, plugged):
    if not plugged:
        sdk.inject("unplugged")
    done = clearecho("run", "--sdk", sdk.root, "--frames", 3, "--json")
    assert json.loads(done.stdout)["source"] == ("live" if plugged else "simulated")
    assert ("No Walabot is found" in done.stderr) != plugged


@pytest.mark.parametrize(
    "option", [["--headless"], ["--source", "walabot"], ["--record", "a.mcap"]]
)
def test_with_nobody_watching_nothing_is_simulated(sdk, tmp_path, option):
    assert "no WalabotAPI.py" in refused("run", "--sdk", tmp_path, *option, cwd=tmp_path)
    sdk.inject("unplugged")
    assert "No Walabot is found" in refused("run", "--sdk", sdk.root, *option, cwd=tmp_path)
    assert not (tmp_path / "a.mcap").exists()


def test_options_for_the_other_source_are_refused(sdk):
    assert "--scene" in refused("run", "--sdk", sdk.root, "--headless", "--scene", "two")
    assert "--profile" in refused("run", "--source", "sim", "--profile", "narrow")


@pytest.mark.parametrize("sdk", ["1.0"], indirect=True)
def test_it_waits_for_the_device_and_outlasts_every_fault(sdk, start):
    sdk.inject("unplugged")
    node = start(
        *("node", "walabot", "--sdk", sdk.root, "--profile", "narrow"),
        *("--wait-for-device", "--scan-timeout", 1),
    )
    read_until(node, "The sensor is down")
    sdk.cure("unplugged")
    frames = subscribe("raw", policy="every")
    first = next(frames).header
    faults = {
        "usb-error": "WALABOT_ERR_USB_READ_FAILURE",
        "unlisted-code": "error code 262151",
        "hang": "has not answered",
        "crash": "crashed",
    }
    for fault, words in faults.items():
        sdk.inject(fault)
        read_until(node, words)
        read_until(node, "Connected")
        later = list(islice(subscribe("raw"), STEADY_FRAMES))[-1].header
        assert later.run_id == first.run_id  # the room is the same, so its background is kept

    sdk.inject("unplugged")
    read_until(node, "The sensor is down")
    sdk.set(seed=1)  # and it comes back in another room
    sdk.cure("unplugged")
    moved = next(frame.header for frame in frames if frame.header.run_id != first.run_id)
    assert moved.time_s > later.time_s
    assert moved.source == "live"
    assert not [call for call in sdk.calls if "OUT OF ORDER" in call]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_the_device_is_released_on_any_signal(sdk, start, number):
    heeding = ("env", "--default-signal")  # even if the tests run under nohup
    node = start("node", "walabot", "--sdk", sdk.root, prefix=heeding, start_new_session=True)
    next(subscribe("raw"))
    # A terminal or a service manager signals the whole group.
    (os.kill if number == signal.SIGKILL else os.killpg)(node.pid, number)
    assert "Traceback" not in node.communicate()[1]
    assert sdk.calls[-3:] == ["Stop", "Disconnect", "Clean"]


def test_a_hung_sdk_does_not_outlive_a_killed_node(sdk, start):
    node = start("node", "walabot", "--sdk", sdk.root, "--scan-timeout", 60)
    next(subscribe("raw"))
    (worker,) = node.children()
    sdk.inject("hang")
    wait_for(lambda: not (sdk.root / "hang").exists())
    node.kill()
    wait_for(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)


def test_capture_needs_no_package_beyond_the_documented_four(sdk, start, tmp_path):
    absent = ("numba", "llvmlite", "scipy", "mcap", "rich")
    (tmp_path / "sitecustomize.py").write_text(
        f"import sys\nsys.modules.update(dict.fromkeys({absent}))"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    assert subprocess.run([sys.executable, "-c", "import scipy"], env=environment).returncode
    clearecho("node", "walabot", "--sdk", sdk.root, "--frames", 3, env=environment)
    assert "can only capture" in clearecho("doctor", "--sdk", sdk.root, env=environment).stdout
    (tmp_path / "a.csv").touch()
    assert "can only capture" in refused(
        "import", "a.csv", "-o", "a", env=environment, cwd=tmp_path
    )
    address = clearecho("keys", "allow", clearecho("keys", "show").stdout).stdout.split("@")[0]
    port = free_port()
    start("node", "walabot", "--sdk", sdk.root, env=environment)
    start("node", "gateway", "--port", port, env=environment)
    assert next(subscribe("raw", connect=f"{address}@127.0.0.1:{port}")).header.source == "live"


@pytest.mark.parametrize("name", ["walabot", "edge"])
def test_the_shipped_launch_files_wait_for_the_device(sdk, start, tmp_path, name):
    text = (ROOT / f"launch/{name}.toml").read_text()
    for node, setting in (
        ("walabot", f"device.sdk = '{sdk.root}'"),
        ("metrics", f"port = {free_port()}"),
        ("gateway", f"port = {free_port()}"),
    ):
        text = text.replace(f"[nodes.{node}]", f"[nodes.{node}]\n{setting}")
    (tmp_path / "x.toml").write_text(text)
    sdk.inject("unplugged")
    chain = start("run", tmp_path / "x.toml")
    wait_for(lambda: node_status("walabot").state == "down")
    sdk.cure("unplugged")
    assert next(subscribe("tracks")).header.source == "live"
    wait_for(lambda: status().healthy)
    chain.terminate()
    assert chain.wait() == 0


def test_an_sdk_on_the_python_path_is_found(sdk, monkeypatch):
    try:
        installed = find_module(DeviceSettings())
    except SensorError:
        installed = sdk.module
    monkeypatch.syspath_prepend(sdk.module.parent)
    assert find_module(DeviceSettings()) == installed
