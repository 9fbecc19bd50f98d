"""Asks something of a running chain, on this host or through another's gateway."""

import msgspec
import zmq
from msgspec.structs import replace

from clearecho.stream.bus import keys
from clearecho.stream.bus.address import DEFAULT_BUS, endpoint
from clearecho.stream.control import Command, Reply, Status
from clearecho.stream.errors import UserError

CONTROL = "control"
MAX_COMMAND_BYTES = 4096
MAX_REMOTE_BYTES = 2 << 20  # a gateway that sends a larger message is disconnected
REMOTE_QUEUE = 64


class NoAnswerError(UserError):
    """No chain answered in time."""


def no_answer(connect: str | None, bus: str) -> str:
    """The likely causes of silence."""
    if connect is None:
        return f"Is `clearecho run` running as this user, on the bus {bus!r}?"
    gateway = keys.Gateway.parse(connect)
    return (
        f"Check that {gateway.host} runs a gateway on port {gateway.port}, that the key before "
        "the @ is that host's, and that this was run there: "
        f"clearecho keys allow {keys.to_text(keys.own_keys().public)}"
    )


def dealer(gateway: keys.Gateway | None, bus: str = DEFAULT_BUS) -> zmq.SyncSocket:
    """A socket to a gateway, always encrypted, or else to the supervisor of a local bus."""
    address = f"tcp://{gateway.host}:{gateway.port}" if gateway else endpoint(bus, CONTROL)
    own = keys.own_keys() if gateway else None
    context: zmq.SyncContext = zmq.Context.instance()
    socket = context.socket(zmq.DEALER)
    socket.linger = 0
    socket.maxmsgsize = MAX_REMOTE_BYTES
    socket.rcvhwm = REMOTE_QUEUE
    if gateway and own:
        socket.ipv6 = gateway.host.startswith("[")
        socket.curve_publickey, socket.curve_secretkey = own
        socket.curve_serverkey = gateway.key
    socket.connect(address)
    return socket


def request(
    command: Command, *, bus: str = DEFAULT_BUS, connect: str | None = None, timeout_s: float = 3.0
) -> Status:
    """Carry out a command, and return the status. A refusal is a `UserError`."""
    gateway = keys.Gateway.parse(connect) if connect else None
    if gateway and command.sensor is None:
        command = replace(command, sensor=gateway.sensor)
    # A socket for each request: a late answer to one can then never pass for that of the next.
    with dealer(gateway, bus) as socket:
        socket.send(msgspec.msgpack.encode(command))
        if not socket.poll(round(timeout_s * 1000)):
            raise NoAnswerError(f"No chain answers. {no_answer(connect, bus)}")
        try:
            reply = msgspec.msgpack.decode(socket.recv(), type=Reply)
        except ValueError as error:
            raise UserError(f"The answer is malformed: {error}. Do the versions match?") from error
    if reply.status is None:
        raise UserError(reply.error)
    return reply.status
