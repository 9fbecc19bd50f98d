"""Publishes occupancy, count and positions to an MQTT broker, for Home Assistant and others."""

import json
import math
import re
import time
import zlib
from contextlib import suppress
from typing import Any

from clearecho.nodes.loop import Node
from clearecho.nodes.settings import Mqtt
from clearecho.stream.control import HEALTH_GRACE_S, is_stale
from clearecho.stream.errors import UserError, log, needs_extra
from clearecho.stream.messages import Tracks

with needs_extra("monitor"):
    from paho.mqtt.client import Client
    from paho.mqtt.enums import CallbackAPIVersion

POSITIONS_S = 0.5  # a change in the count goes out at once; positions at most this often
REPEAT_S = 10.0
KEEPALIVE_S = 15


def slug(name: str) -> str:
    """A name as one level of a topic. Names that differ stay different."""
    plain = re.sub(r"[^a-z0-9_-]+", "_", name.lower())
    return plain if plain == name else f"{plain}_{zlib.crc32(name.encode()):08x}"


def discovery(settings: Mqtt, name: str, base: str) -> dict[str, dict[str, Any]]:
    """Home Assistant's description of our two entities, by topic."""
    device = f"clearecho_{slug(name)}"
    entities: dict[tuple[str, str], dict[str, Any]] = {
        ("binary_sensor", "occupancy"): {
            "device_class": "occupancy",
            "value_template": "{{ 'ON' if value_json.occupied else 'OFF' }}",
        },
        ("sensor", "people"): {
            "state_class": "measurement",
            "value_template": "{{ value_json.count }}",
            "json_attributes_topic": f"{base}/state",
        },
    }
    return {
        f"{settings.discovery_prefix}/{component}/{device}/{entity}/config": {
            "name": entity.title(),
            "unique_id": f"{device}_{entity}",
            "state_topic": f"{base}/state",
            "availability_topic": f"{base}/availability",
            "device": {"identifiers": [device], "name": name, "model": "Clearecho"},
            **particular,
        }
        for (component, entity), particular in entities.items()
        if settings.discovery_prefix
    }


def _client(settings: Mqtt) -> Client:
    client = Client(CallbackAPIVersion.VERSION2)
    try:
        if settings.tls:
            client.tls_set(ca_certs=str(settings.ca_file) if settings.ca_file else None)
        password = settings.password_file and settings.password_file.read_text("utf-8-sig")
    except (OSError, ValueError) as error:
        raise UserError(f"Can't use `ca_file` or `password_file`: {error}.") from error
    if settings.username:
        client.username_pw_set(settings.username, password.rstrip("\r\n") if password else None)
    client.reconnect_delay_set(1, 30)
    return client


class _Presence:
    """What the broker has been told on the present connection."""

    def __init__(self, settings: Mqtt, client: Client, name: str) -> None:
        self._client, base = client, f"{settings.prefix}/{slug(name)}"
        self._state, self.availability = f"{base}/state", f"{base}/availability"
        self._discovery = discovery(settings, name, base)
        self.forget()

    def forget(self) -> None:
        self._online: bool | None = None
        self._announced = False
        self._people: list[dict[str, float]] | None = None
        self._sent_s = -math.inf

    def tell(self, frame: Tracks | None) -> None:
        """None means that the sensor sees nothing that can be trusted."""
        if frame is not None:
            if not self._announced:
                self._announced = True
                for topic, config in self._discovery.items():
                    self._client.publish(topic, json.dumps(config), retain=True)
            self._tell_people(frame)
        if self._online != (frame is not None):
            self._online = frame is not None
            self._client.publish(self.availability, "online" if frame else "offline", retain=True)

    def _tell_people(self, frame: Tracks) -> None:
        people = [
            {"id": track.id}
            | dict(zip("xyz", (round(m, 2) for m in track.position_m), strict=True))
            for track in frame.tracks
        ]
        wait_s = REPEAT_S if people == self._people else POSITIONS_S
        news = not self._online or self._people is None or len(people) != len(self._people)
        if news or time.monotonic() - self._sent_s >= wait_s:
            self._people, self._sent_s = people, time.monotonic()
            state = {
                "occupied": bool(people),
                "count": len(people),
                "positions": people,
                "source": frame.header.source,
            }
            # Not retained: a late subscriber must not take an old state for the present one.
            self._client.publish(self._state, json.dumps(state))


def run(settings: Mqtt, node: Node) -> None:
    client = _client(settings)
    presence = _Presence(settings, client, settings.name or node.wiring.sensor or node.name)
    port = settings.port or (8883 if settings.tls else 1883)
    events: list[str] = []  # from the client's thread: "" for a new connection, or why not
    client.on_connect = lambda _c, _d, _f, code, _p: events.append(
        str(code) if code.is_failure else ""
    )
    client.on_connect_fail = lambda *_: events.append(
        "unreachable, or its certificate is not trusted"
    )
    client.on_disconnect = lambda *_: events.append("the connection was lost")
    client.will_set(presence.availability, "offline", qos=1, retain=True)
    client.connect_async(settings.host, port, KEEPALIVE_S)
    client.loop_start()

    last: Tracks | None = None
    trouble, warned = "", False
    for frame in node.frames(idle=True):
        while events:
            event = events.pop(0)
            if not event:
                presence.forget()
                node.set_state("running")
            elif not trouble:
                log.warning(
                    "No use of the broker %s:%d: %s. Trying on.", settings.host, port, event
                )
                node.set_state(f"down: {event}")
            trouble = event
        if frame is not None and not frame.header.preroll:
            allowed = frame.header.source == "live" or settings.send_simulated
            last = frame if allowed and not frame.blind else None
            if not (allowed or warned):
                warned = True
                log.warning(
                    "Not sending %s data. To test, set send_simulated.", frame.header.source
                )
        if client.is_connected():
            stale = not last or is_stale(last.header.age_s, HEALTH_GRACE_S, node.report.period_s)
            presence.tell(None if stale else last)

    with suppress(RuntimeError):  # not connected
        client.publish(presence.availability, "offline", qos=1, retain=True).wait_for_publish(1)
    client.disconnect()
