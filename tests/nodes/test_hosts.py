"""Links over TCP: on loopback, and between two network namespaces that the test makes."""

import json
import os
import socket
import subprocess
import time

import msgspec
import numpy as np
import pytest
import zmq
from msgspec.structs import replace

from clearecho.stream import control, subscribe
from clearecho.stream.bus import keys, remote
from clearecho.stream.bus.requests import MAX_REMOTE_BYTES, NoAnswerError, dealer, request
from clearecho.stream.bus.subscriber import Subscriber
from clearecho.stream.codec import encode
from clearecho.stream.errors import UserError
from support import (
    CLEARECHO,
    clearecho,
    free_port,
    needs,
    node_of,
    node_status,
    refused,
    simulated,
    status,
    wait_for,
)


class Box:
    """Another host: its own keys and bus, and a launch file with a gateway."""

    def __init__(self, start, folder, nodes="", listen="127.0.0.1", prefix=()):
        self._start, self._prefix, self.port = start, prefix, free_port()
        self.env = os.environ | {"XDG_CONFIG_HOME": str(folder / "box")}
        self.file = folder / "box.toml"
        gateway = f"[nodes.gateway]\nlisten = '{listen}'\nport = {self.port}"
        self.file.write_text(f"bus = 'box'\n[nodes.sim]\n{nodes}\n{gateway}")
        self.key = clearecho("keys", "show", env=self.env).stdout.strip()
        self.address = f"{self.key}@{listen}:{self.port}"

    def allow(self, *options):
        ours = clearecho("keys", "show").stdout.strip()
        return clearecho("keys", "allow", ours, *options, env=self.env).stdout

    def run(self):
        chain = self._start("run", self.file, env=self.env, prefix=self._prefix)
        wait_for(lambda: node_status("gateway", bus="box").state == "running")
        return chain


def test_only_an_allowed_key_watches_and_only_a_trusted_one_controls(start, tmp_path):
    box = Box(start, tmp_path)
    box.run()
    with pytest.raises(NoAnswerError, match="keys allow"):
        request(control.GetStatus(), connect=box.address, timeout_s=1)

    assert box.allow().startswith(f"{box.key}@")
    assert next(subscribe("raw", connect=box.address)).header.label == "SIMULATED"
    assert not json.loads(clearecho("status", "--json", "--connect", box.address).stdout)[
        "may_control"
    ]
    assert "only watch" in refused("control", "--connect", box.address, "relearn")
    with pytest.raises(UserError, match="no sensor `attic`"):
        next(subscribe("raw", connect=f"{box.address}/attic"))

    box.allow("--control", "--note", "laptop")
    assert "control  laptop" in clearecho("keys", "list", env=box.env).stdout
    clearecho("control", "--connect", box.address, "relearn")
    assert status(bus="box").sensors[0].controls.relearns == 1

    frames = subscribe("raw", connect=box.address, timeout_s=1.5)
    next(frames)
    clearecho("keys", "revoke", keys.to_text(keys.own_keys().public), env=box.env)
    with pytest.raises(TimeoutError):
        list(frames)


def test_a_gateway_with_another_key_or_no_encryption_gets_nothing(start, tmp_path):
    box = Box(start, tmp_path)
    box.allow()
    box.run()
    impostor = box.address.replace(box.key, keys.to_text(zmq.curve_keypair()[0]))
    with pytest.raises(NoAnswerError):
        request(control.GetStatus(), connect=impostor, timeout_s=1)
    with zmq.Context() as context, context.socket(zmq.DEALER) as plain:
        plain.linger = 0
        plain.connect(f"tcp://127.0.0.1:{box.port}")
        plain.send(msgspec.msgpack.encode(control.GetStatus()))
        assert not plain.poll(500)
    assert wait_for(lambda: status(connect=box.address)).nodes


def test_a_chain_goes_on_across_hosts_and_restarts(start, tmp_path):
    box = Box(start, tmp_path)
    box.allow()
    sensor = box.run()
    (tmp_path / "here.toml").write_text(
        f"[nodes.imager]\ninput = '{box.address}'\n[nodes.denoiser]"
    )
    start("run", tmp_path / "here.toml")
    first = next(frame for frame in subscribe() if not frame.learning)
    assert first.denoised.shape == (31, 31)
    sensor.terminate()
    sensor.wait()
    wait_for(lambda: status().sensors[0].stale)
    box.run()
    next(frame for frame in subscribe() if frame.header.run_id != first.header.run_id)
    assert wait_for(lambda: status().healthy and status()).nodes[0].restarts == 0


def test_bad_and_oversized_commands_leave_the_gateway_well(start, tmp_path):
    box = Box(start, tmp_path)
    box.allow()
    gateway = node_of(box.run(), "gateway")
    before = gateway.memory_info().rss
    with dealer(keys.Gateway.parse(box.address)) as client:
        for data in (b"", b"\xc1", b"\x91" * 4000):
            client.send(data)
            assert b"malformed" in client.recv()
        client.send(bytes(50 << 20))
        assert not client.poll(1000)
    assert wait_for(lambda: node_status("gateway", connect=box.address).malformed == 3)
    assert gateway.memory_info().rss < before + (10 << 20)


@pytest.fixture
def mock_gateway():
    """A gateway's socket, which the test answers by hand, and its address."""
    public, secret = zmq.curve_keypair()
    with zmq.Context() as context, context.socket(zmq.ROUTER) as server:
        server.linger, server.curve_server, server.curve_secretkey = 0, True, secret
        port = server.bind_to_random_port("tcp://127.0.0.1")
        yield server, f"{keys.to_text(public)}@127.0.0.1:{port}"


def answer_watch(server, subscriber, skew_ns=0):
    wait_for(lambda: subscriber.receive(0) or server.poll(10))
    peer, data = server.recv_multipart()
    clocks = msgspec.msgpack.decode(data)["sent_ns"], time.monotonic_ns() + skew_ns
    server.send_multipart((peer, msgspec.msgpack.encode(control.Reply(clock_ns=clocks))))
    return peer


@pytest.mark.parametrize(("limit_ns", "timed"), [(10**12, True), (0, False)])
def test_latency_is_on_our_clock_and_shown_only_if_that_is_known(
    mock_gateway, monkeypatch, limit_ns, timed
):
    server, address = mock_gateway
    monkeypatch.setattr(remote, "MAX_ROUND_TRIP_NS", limit_ns)
    frame, skew_ns = next(simulated(1)), 3600 * 10**9
    with Subscriber("raw", "every", connect=address) as subscriber:
        peer = answer_watch(server, subscriber, skew_ns)
        ten_s_ago = replace(frame.header, monotonic_ns=time.monotonic_ns() + skew_ns - 10**10)
        server.send_multipart((peer, encode(replace(frame, header=ten_s_ago))))
        header = wait_for(lambda: subscriber.receive(1)).header
    assert header.timed == timed
    assert 10 <= header.age_s < 15


def test_bad_and_oversized_frames_are_refused(mock_gateway):
    server, address = mock_gateway
    frame = next(simulated(1))
    with Subscriber("raw", "every", connect=address) as subscriber:
        peer = answer_watch(server, subscriber)
        server.send_multipart((peer, encode(frame)[:-1]))
        wait_for(lambda: subscriber.receive(0.1) or subscriber.malformed)
        server.send_multipart((peer, b"\x92" + bytes(MAX_REMOTE_BYTES)))
        while (again := answer_watch(server, subscriber)) == peer:  # until it has reconnected
            pass
        server.send_multipart((again, encode(frame)))
        assert np.array_equal(wait_for(lambda: subscriber.receive(1)).tones, frame.tones)
        assert subscriber.malformed == 1


def test_a_taken_port_and_an_exposed_secret_are_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another `port`" in refused("node", "gateway", "--port", taken.getsockname()[1])
    (keys.folder() / "secret").chmod(0o644)
    assert "chmod 600" in refused("keys", "show")


@pytest.fixture
def namespaces():
    """Two hosts on a cable, 10.74.0.1 and 10.74.0.2: for each, what runs a command there."""
    ip = needs("ip", "iproute2")
    names = [f"clearecho-{os.getpid()}-{side}" for side in "ab"]
    if subprocess.run([ip, "netns", "add", names[0]], capture_output=True).returncode:
        pytest.skip("needs root, to make network namespaces")
    try:
        for command in (
            f"netns add {names[1]}",
            f"-n {names[0]} link add cable type veth peer name cable netns {names[1]}",
            *(f"-n {name} addr add 10.74.0.{k + 1}/24 dev cable" for k, name in enumerate(names)),
            *(f"-n {name} link set cable up" for name in names),
        ):
            subprocess.run([ip, *command.split()], check=True)
        yield [[ip, "netns", "exec", name] for name in names]
    finally:
        for name in names:
            subprocess.run([ip, "netns", "delete", name])


def test_across_namespaces_with_a_wrong_key_and_a_cut_cable(start, tmp_path, namespaces):
    there, here = namespaces
    box = Box(start, tmp_path, listen="10.74.0.1", prefix=there)
    box.allow()
    box.run()
    (tmp_path / "here.toml").write_text(f"[nodes.imager]\ninput = '{box.address}'")
    start("run", tmp_path / "here.toml", prefix=here)
    stranger = os.environ | {"XDG_CONFIG_HOME": str(tmp_path / "stranger")}
    asked = subprocess.Popen([*here, *CLEARECHO, "status", "--connect", box.address], env=stranger)
    before = next(subscribe("image")).header

    assert asked.wait() == 3
    subprocess.run([*there, here[0], "link", "set", "cable", "down"], check=True)
    wait_for(lambda: status().sensors[0].stale)
    wait_for(lambda: status().sensors[0].age_s > remote.SILENCE_S + 1)
    assert status(bus="box").healthy
    subprocess.run([*there, here[0], "link", "set", "cable", "up"], check=True)
    after = next(frame for frame in subscribe("image") if frame.header.age_s < 1).header
    assert (after.run_id, after.sequence > before.sequence + 100) == (before.run_id, True)
    assert node_status("imager").restarts == 0
