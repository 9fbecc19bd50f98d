"""Serves this host's topics and commands over one TCP port, to allowed keys only.

The connection is always encrypted with CURVE. A client asks for its topic twice a second, so a
restart of either side needs no handshake of ours, and a key's right is looked up every time.
"""

import time

import msgspec
import zmq
from msgspec.structs import replace
from zmq.auth.thread import ThreadAuthenticator

from clearecho.nodes.loop import WAKE_S, Node
from clearecho.nodes.settings import Gateway
from clearecho.stream.bus import keys
from clearecho.stream.bus.address import is_served
from clearecho.stream.bus.local import LocalLink
from clearecho.stream.bus.remote import SILENCE_S
from clearecho.stream.bus.requests import CONTROL, MAX_COMMAND_BYTES, REMOTE_QUEUE, request
from clearecho.stream.control import Command, GetStatus, Reply, Status, Watch
from clearecho.stream.errors import UserError, log
from clearecho.stream.messages import TOPICS

DOMAIN = "clearecho"
MAX_WATCHERS = 64
LOG_REFUSALS_S = 30.0


class _Doorman:
    def __init__(self) -> None:
        self._quiet_until_s = 0.0

    def callback(self, _domain: str, key: bytes) -> bool:
        if keys.right_of(key):
            return True
        if time.monotonic() > self._quiet_until_s:
            self._quiet_until_s = time.monotonic() + LOG_REFUSALS_S
            log.warning("Refused the key %s, which is not allowed here.", keys.to_text(key))
        return False


def run(settings: Gateway, node: Node) -> None:
    own = keys.own_keys()
    if not keys.allowed():
        log.warning("No key is allowed yet, so nobody can connect. See `clearecho keys`.")
    context = zmq.Context()
    authenticator = ThreadAuthenticator(context)
    authenticator.start()
    try:
        authenticator.configure_curve_callback(DOMAIN, _Doorman())
        with context.socket(zmq.ROUTER) as socket:
            socket.linger, socket.sndhwm, socket.rcvhwm = 0, REMOTE_QUEUE, REMOTE_QUEUE
            socket.maxmsgsize = MAX_COMMAND_BYTES
            socket.tcp_keepalive, socket.tcp_keepalive_idle = 1, 30
            socket.ipv6 = ":" in settings.listen
            socket.zap_domain = DOMAIN.encode()
            socket.curve_server, socket.curve_secretkey = True, own.secret
            host = f"[{settings.listen}]" if socket.ipv6 else settings.listen
            try:
                socket.bind(f"tcp://{host}:{settings.port}")
            except zmq.ZMQError as error:
                raise UserError(
                    f"Can't listen on {host}:{settings.port}: {error}. Choose another `port`, or "
                    "as `listen` an address of this host."
                ) from error
            log.info("Serving %s@%s:%d", keys.to_text(own.public), host, settings.port)
            _Server(socket, node).serve()
    finally:
        authenticator.stop()


class _Server:
    def __init__(self, socket: zmq.SyncSocket, node: Node) -> None:
        self._socket, self._node = socket, node
        self._poller = zmq.Poller()
        self._poller.register(socket, zmq.POLLIN)
        self._buses: dict[str | None, str] = {None: node.wiring.bus}
        self._links: dict[tuple[str, str], LocalLink] = {}
        self._watchers: dict[bytes, tuple[LocalLink, float]] = {}  # what, and until when

    def serve(self) -> None:
        self._node.ready()
        while not self._node.should_stop():
            readable = dict(self._poller.poll(round(WAKE_S * 1000)))
            if self._socket in readable:
                self._answer()
            now_s = time.monotonic()
            self._watchers = {peer: w for peer, w in self._watchers.items() if w[1] > now_s}
            for place, link in list(self._links.items()):
                peers = [peer for peer, (watched, _) in self._watchers.items() if watched is link]
                if not peers:
                    self._poller.unregister(link.socket)
                    self._links.pop(place).close()
                elif link.socket in readable:
                    data = link.socket.recv()
                    self._node.report.sent += 1
                    for peer in peers:  # a slow one's queue fills, and it alone misses frames
                        self._socket.send_multipart((peer, data))

    def _answer(self) -> None:
        peer, message, *_ = self._socket.recv_multipart(copy=False)
        right = keys.right_of(str(message.get("User-Id")).encode())
        if right is None:  # revoked since it connected
            return
        try:
            command = msgspec.msgpack.decode(message.bytes, type=Command | Watch)
            if isinstance(command, Watch):
                reply = self._watch(peer.bytes, command)
            elif right == "control" or isinstance(command, GetStatus):
                status = self._ask(command)
                reply = Reply(status=replace(status, may_control=right == "control"))
            else:
                raise UserError(
                    "Your key may only watch. On the gateway's host, allow it with --control."
                )
        except (ValueError, RecursionError) as error:
            self._node.report.malformed += 1
            reply = Reply(error=f"The command is malformed: {error}"[:500])
        except UserError as error:
            reply = Reply(error=str(error))
        self._socket.send_multipart((peer.bytes, msgspec.msgpack.encode(reply)))

    def _ask(self, command: Command) -> Status:
        bus = self._node.wiring.bus
        if not is_served(bus, CONTROL):  # waiting for it would hold up everyone's frames
            raise UserError("The nodes on that host were started alone: no supervisor runs there.")
        return request(command, bus=bus)

    def _watch(self, peer: bytes, watch: Watch) -> Reply:
        clock_ns = watch.sent_ns, time.monotonic_ns()
        if watch.sensor not in self._buses:
            status = self._ask(GetStatus(sensor=watch.sensor))
            self._buses |= {sensor.name: sensor.bus for sensor in status.sensors}
        if watch.topic not in TOPICS:
            raise UserError(f"There is no topic {watch.topic!r}.")
        if peer not in self._watchers and len(self._watchers) >= MAX_WATCHERS:
            raise UserError(f"The gateway already has its limit of {MAX_WATCHERS} watchers.")
        place = self._buses[watch.sensor], watch.topic
        if place not in self._links:
            self._links[place] = LocalLink(*place, latest=False)
            self._poller.register(self._links[place].socket, zmq.POLLIN)
        self._watchers[peer] = self._links[place], time.monotonic() + SILENCE_S
        return Reply(clock_ns=clock_ns)
