"""A subscriber's link to a publisher on this host."""

import zmq

from clearecho.stream.bus import QUEUE_MESSAGES
from clearecho.stream.bus.address import endpoint
from clearecho.stream.codec import MAX_MESSAGE_BYTES

RECONNECT_MS = 20


class LocalLink:
    def __init__(self, bus: str, topic: str, *, latest: bool) -> None:
        address = endpoint(bus, topic)
        self._timeout_s: float | None = None
        context: zmq.SyncContext = zmq.Context.instance()
        self.socket = context.socket(zmq.SUB)
        self.socket.linger = 0
        self.socket.rcvhwm = QUEUE_MESSAGES
        self.socket.maxmsgsize = MAX_MESSAGE_BYTES
        self.socket.reconnect_ivl = RECONNECT_MS
        self.socket.reconnect_ivl_max = 5 * RECONNECT_MS
        self.socket.conflate = latest
        self.socket.connect(address)
        self.socket.subscribe(b"")

    def read(self, timeout_s: float | None) -> bytes | None:
        if timeout_s != self._timeout_s:
            self.socket.rcvtimeo = -1 if timeout_s is None else round(timeout_s * 1000)
            self._timeout_s = timeout_s
        try:
            return self.socket.recv()
        except zmq.Again:
            return None

    def close(self) -> None:
        self.socket.close()
