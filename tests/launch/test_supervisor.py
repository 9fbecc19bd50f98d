"""Faults in a running chain, and what its owner sees of them."""

import json
import os
import resource
import signal
import socket
import subprocess
import urllib.request

import numpy as np
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from clearecho.stream import open_recording, subscribe
from clearecho.stream.recording.survey import survey
from support import (
    CLEARECHO,
    ROOT,
    clearecho,
    free_port,
    needs,
    node_of,
    node_status,
    peak,
    status,
    wait_for,
)

SIM = ("run", "--source", "sim", "--headless")


def launch_file(folder, text):
    (folder / "launch.toml").write_text(text)
    return folder / "launch.toml"


def gone(processes):
    def is_gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(is_gone, processes))


def test_a_killed_imager_comes_back_with_its_background(start, tmp_path):
    chain = start(
        *SIM, "--scene", "still", "--speed", 4, "--record", tmp_path / "run.mcap", "--json"
    )
    before = next(frame for frame in subscribe() if frame.header.time_s > 7)
    node_of(chain, "imager").kill()
    wait_for(lambda: node_status("imager").restarts)
    after = next(subscribe(policy="every"))
    assert not after.learning
    assert peak(after)[::2] == pytest.approx(peak(before)[::2], abs=3)
    assert after.scale > before.scale / 3  # had she been learned as furniture, she would be faint
    wait_for(lambda: node_status("denoiser").drops)
    chain.terminate()
    result = json.loads(chain.communicate()[0])
    assert (chain.returncode, result["restarts"]) == (0, 1)
    assert result["frames_received"] < result["frames_sent"] == result["frames_recorded"]


def test_a_hung_source_shows_as_stale_and_is_replaced(start, tmp_path):
    port = free_port()
    text = f"[nodes.sim]\nhang_s = 5\n[nodes.imager]\n[nodes.metrics]\nport = {port}"
    chain = start("run", launch_file(tmp_path, text))

    def metrics():
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        page = opener.open(f"http://127.0.0.1:{port}/metrics").read().decode()
        samples = (s for family in text_string_to_metric_families(page) for s in family.samples)
        return {(s.name, s.labels.get("node")): s.value for s in samples}

    wait_for(lambda: node_status("imager").rate_hz and status().healthy)
    assert json.loads(clearecho("status", "--json").stdout)["sensors"][0]["source"] == "simulated"
    assert "SIMULATED" in clearecho("status").stdout
    assert metrics()["clearecho_node_memory_bytes", "imager"] > 1e7
    assert {c.laddr.ip for c in node_of(chain, "metrics").net_connections()} == {"127.0.0.1"}
    node_of(chain, "sim").suspend()
    wait_for(lambda: metrics()["clearecho_sensor_stale", None])
    wait_for(lambda: metrics()["clearecho_healthy", None])
    assert metrics()["clearecho_node_restarts_total", "sim"] == 1
    assert metrics()["clearecho_node_restarts_total", "imager"] == 0


def test_a_crash_loop_is_reported_while_the_rest_goes_on(start, tmp_path):
    (tmp_path / "bad.py").write_text("def run(options, node):\n    1 / 0\n")
    text = "[nodes.sim]\n[nodes.bad]\ntype = 'python'\nfile = 'bad.py'\ninput = 'sim'"
    chain = start("run", launch_file(tmp_path, text))
    wait_for(lambda: node_status("bad").state == "crash loop")
    assert next(subscribe("raw")).header.source == "simulated"
    asked = subprocess.run([*CLEARECHO, "status", "--json"], capture_output=True)
    assert (asked.returncode, json.loads(asked.stdout)["healthy"]) == (1, False)
    chain.terminate()
    assert "CRASH LOOP" in chain.communicate()[1]
    assert chain.returncode == 1


def test_status_says_when_nothing_runs():
    asked = subprocess.run([*CLEARECHO, "status", "--json"], capture_output=True)
    assert (asked.returncode, json.loads(asked.stdout)["healthy"]) == (3, False)


@pytest.mark.parametrize("when", ["importing", "running", "suspended"])
def test_no_node_outlives_a_killed_supervisor(start, when):
    chain = start(*SIM, start_new_session=True)
    nodes = [node_of(chain, name) for name in ("imager", "denoiser", "sim", "summary")]
    if when != "importing":
        next(subscribe())
    if when == "suspended":
        nodes[0].suspend()
        wait_for(lambda: nodes[0].status() == psutil.STATUS_STOPPED)
    chain.kill()
    wait_for(lambda: gone(nodes), timeout_s=10)


def test_a_killed_recorder_loses_under_a_second_and_goes_on(start, tmp_path):
    chain = start(*SIM, "--record", tmp_path / "rec", "--json")
    next(frame for frame in subscribe() if frame.header.time_s > 1.5)
    seen_s = next(subscribe("raw")).header.time_s
    wait_for(lambda: open_recording(tmp_path / "rec").duration_s > seen_s)  # with no clean end
    node_of(chain, "recorder").kill()
    wait_for(lambda: (tmp_path / "rec/00000001.mcap").exists())
    chain.terminate()
    sent = json.loads(chain.communicate()[0])["frames_sent"]
    found = survey(open_recording(tmp_path / "rec"))
    assert (len(found.damage), len(found.gaps)) == (1, 1)
    assert found.frames + found.gaps[0].frames == sent
    assert "cut short" in clearecho("info", tmp_path / "rec").stdout
    clearecho("repair", tmp_path / "rec", "-o", tmp_path / "sound.mcap")
    repaired = json.loads(clearecho("info", tmp_path / "sound.mcap", "--json").stdout)
    assert (repaired["frames"], repaired["damage"], len(repaired["gaps"])) == (found.frames, [], 1)
    # The second segment stands alone: it begins with the background.
    clearecho("process", tmp_path / "rec/00000001.mcap", "-o", tmp_path / "out.npz")
    assert np.load(tmp_path / "out.npz")["image"][0].max() > 0.5


def test_a_full_disk_stops_only_the_recorder(start, tmp_path):
    chain = start(*SIM, "--rate", 100, "--record", tmp_path / "run.mcap")
    node_of(chain, "recorder").rlimit(resource.RLIMIT_FSIZE, (3_000_000, 3_000_000))
    wait_for(lambda: node_status("recorder").state == "failed")
    assert not status().healthy
    assert next(subscribe()).denoised is not None
    assert len(list(open_recording(tmp_path / "run.mcap"))) > 55
    chain.terminate()
    stderr = chain.communicate()[1]
    assert (chain.returncode, "STOPPED" in stderr, "Traceback" in stderr) == (1, True, False)


def test_systemd_hears_readiness_and_the_watchdog(start):
    address = f"{os.environ['XDG_RUNTIME_DIR']}/notify"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(address)
        chain = start(*SIM, env=os.environ | {"NOTIFY_SOCKET": address})
        while b"READY=1" not in manager.recv(100):
            pass
        assert {node.state for node in status().nodes} == {"running"}
        assert manager.recv(100) == b"WATCHDOG=1"
    chain.send_signal(signal.SIGTERM)
    assert chain.wait() == 0


def test_the_unit_passes_systemd_analyze(tmp_path):
    text = (ROOT / "launch/clearecho.service").read_text()
    unit = tmp_path / "clearecho.service"
    unit.write_text(text.replace("/opt/clearecho/bin/clearecho", CLEARECHO[0]))
    checked = subprocess.run(
        [needs("systemd-analyze", "systemd"), "verify", unit], capture_output=True, text=True
    )
    assert (checked.returncode, "clearecho" in checked.stderr) == (0, False), checked.stderr


def test_a_busy_reader_does_not_keep_a_restarted_source_from_the_others(start, tmp_path):
    (tmp_path / "busy.py").write_text(
        "import time\n"
        "def run(options, node):\n"
        "    next(node.frames())\n"
        "    while not node.should_stop():\n"
        "        time.sleep(0.1)\n"
    )
    text = "[nodes.sim]\n[nodes.imager]\n[nodes.busy]\ntype='python'\nfile='busy.py'\ninput='sim'"
    chain = start("run", launch_file(tmp_path, text))
    frames = subscribe("image")
    first = next(frames).header.run_id
    node_of(chain, "sim").kill()
    assert any(frame.header.run_id != first for frame in frames)
