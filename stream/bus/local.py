"""A subscriber's link to a publisher on this host."""

import zmq

from clearecho.stream.bus import CREDIT, CREDIT_MESSAGES, QUEUE_MESSAGES, READER, SUBSCRIBE
from clearecho.stream.bus.address import endpoint
from clearecho.stream.codec import MAX_MESSAGE_BYTES

RECONNECT_MS = 20


class LocalLink:
    def __init__(self, bus: str, topic: str, *, latest: bool, reader: str | None = None) -> None:
        address = endpoint(bus, topic)
        self._name = None if reader is None else READER + reader.encode()
        self._count = 0
        self._timeout_s: float | None = None
        context: zmq.SyncContext = zmq.Context.instance()
        self.socket = context.socket(zmq.XSUB if reader else zmq.SUB)
        self.socket.linger = 0
        self.socket.rcvhwm = QUEUE_MESSAGES
        self.socket.maxmsgsize = MAX_MESSAGE_BYTES
        self.socket.reconnect_ivl = RECONNECT_MS
        self.socket.reconnect_ivl_max = 5 * RECONNECT_MS
        self.socket.conflate = latest and not reader
        self.socket.connect(address)
        if self._name:
            self.socket.send(SUBSCRIBE)
            self.socket.send(SUBSCRIBE + self._name)
        else:
            self.socket.subscribe(b"")

    def read(self, timeout_s: float | None) -> bytes | None:
        if timeout_s != self._timeout_s:
            self.socket.rcvtimeo = -1 if timeout_s is None else round(timeout_s * 1000)
            self._timeout_s = timeout_s
        try:
            data = self.socket.recv()
        except zmq.Again:
            return None
        self._count += 1
        if self._name and self._count % CREDIT_MESSAGES == 0:
            self.socket.send(CREDIT + self._name)
        return data

    def close(self) -> None:
        self.socket.close()
