"""Presence on a real mosquitto, with TLS and a password."""

import json
import socket
import subprocess

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from clearecho.nodes.mqtt import slug
from support import free_port, needs, node_of, node_status, wait_for

PASSWORD = "s3cret päss"
BASE = "clearecho/hall"


class Broker:
    def __init__(self, folder):
        self.folder, self.port, self.heard = folder, free_port(), []
        program = needs("mosquitto", "mosquitto")
        certify = (
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key.pem "
            "-out ca.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        )
        for command in (
            [needs("openssl", "openssl"), *certify.split()],
            [needs("mosquitto_passwd", "mosquitto"), "-c", "-b", "users", "radar", PASSWORD],
        ):
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
        (folder / "mosquitto.conf").write_text(
            f"user root\nlistener {self.port} 127.0.0.1\ncertfile ca.pem\nkeyfile key.pem\n"
            "password_file users\n"
        )
        self.process = subprocess.Popen([program, "-c", "mosquitto.conf"], cwd=folder)

    def listen(self):
        wait_for(lambda: socket.socket().connect_ex(("127.0.0.1", self.port)) == 0)
        self.client = client = Client(CallbackAPIVersion.VERSION2)
        client.tls_set(str(self.folder / "ca.pem"))
        client.username_pw_set("radar", PASSWORD)
        client.on_connect = lambda *_: client.subscribe("#")
        client.on_message = lambda _c, _d, m: self.heard.append((m.topic, m.payload.decode()))
        client.connect("127.0.0.1", self.port)
        client.loop_start()

    def last(self, topic):
        return dict(self.heard).get(topic)

    def launch_file(self, extra="", password=PASSWORD, ca_file="ca_file = 'ca.pem'"):
        (self.folder / "password").write_text(password + "\r\n", encoding="utf-8")
        (self.folder / "x.toml").write_text(
            "[nodes.hall]\ntype = 'sim'\nscene = 'still'\nhang_s = 600\n"
            f"[nodes.imager]\n[nodes.tracker]\n[nodes.mqtt]\nhost = '127.0.0.1'\n"
            f"port = {self.port}\nusername = 'radar'\npassword_file = 'password'\n"
            f"{ca_file}\n{extra}"
        )
        return self.folder / "x.toml"


@pytest.fixture
def broker(tmp_path):
    broker = Broker(tmp_path)
    try:
        broker.listen()
        yield broker
        broker.client.disconnect()
    finally:
        broker.process.terminate()
        broker.process.wait()


def test_presence_is_announced_and_goes_offline_with_the_sensor(start, broker):
    chain = start("run", broker.launch_file("send_simulated = true"))
    wait_for(lambda: '"count": 1' in (broker.last(f"{BASE}/state") or ""))
    state = json.loads(broker.last(f"{BASE}/state"))
    assert (state["occupied"], state["source"]) == (True, "simulated")
    assert state["positions"][0]["z"] == pytest.approx(1.8, abs=0.4)
    config = json.loads(broker.last("homeassistant/binary_sensor/clearecho_hall/occupancy/config"))
    assert (config["state_topic"], config["device_class"]) == (f"{BASE}/state", "occupancy")
    assert not any(PASSWORD in " ".join(node.cmdline()) for node in chain.children())

    def availability(wanted):
        wait_for(lambda: broker.last(config["availability_topic"]) == wanted)

    availability("online")
    node_of(chain, "sim").suspend()
    availability("offline")
    node_of(chain, "sim").resume()
    availability("online")
    told = len(broker.heard)
    node_of(chain, "mqtt").kill()  # the broker then tells its will
    wait_for(lambda: (config["availability_topic"], "offline") in broker.heard[told:])
    availability("online")
    chain.terminate()
    availability("offline")


def test_simulated_people_are_not_sent_unless_asked_for(start, broker):
    start("run", broker.launch_file())
    wait_for(lambda: broker.heard and node_status("mqtt").frames > 60)
    assert set(broker.heard) == {(f"{BASE}/availability", "offline")}


@pytest.mark.parametrize(
    ("mistake", "cause"), [({"password": "wrong"}, "uthorized"), ({"ca_file": ""}, "certificate")]
)
def test_a_broker_that_cannot_be_used_shows_in_the_status(start, broker, mistake, cause):
    start("run", broker.launch_file("send_simulated = true", **mistake))
    assert cause in wait_for(lambda: node_status("mqtt").detail)
    assert not broker.heard


def test_a_name_stays_one_plain_level_of_a_topic():
    names = ["hall", "Hall", "a/b", "a+b", "#", "küche", "kéche"]
    assert len({slug(name) for name in names}) == len(names)
    assert all(slug(name).replace("_", "").isalnum() and slug(name).isascii() for name in names)
