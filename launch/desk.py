"""The supervisor's control socket: it answers for the status, and carries out commands."""

import signal
import socket
import time
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import zmq
from msgspec.structs import replace

from clearecho.launch.child import Child
from clearecho.launch.graph import Vertex, near_miss
from clearecho.nodes.protocol import Steer
from clearecho.nodes.settings import Recorder, Replay
from clearecho.stream import control
from clearecho.stream.bus.address import endpoint
from clearecho.stream.bus.requests import CONTROL, MAX_COMMAND_BYTES
from clearecho.stream.control import (
    HEALTH_GRACE_S,
    Command,
    Controls,
    Reply,
    SensorStatus,
    Status,
    is_stale,
)
from clearecho.stream.errors import UserError, log

if TYPE_CHECKING:
    from clearecho.launch.supervisor import Supervisor


class Desk:
    def __init__(self, supervisor: "Supervisor") -> None:
        self._supervisor, self._graph = supervisor, supervisor.graph
        self._children = supervisor.children
        address = endpoint(supervisor.bus, CONTROL)
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.ROUTER)
        self._socket.linger, self._socket.maxmsgsize = 0, MAX_COMMAND_BYTES
        self._socket.bind(address)
        self._signals, self._knock = socket.socketpair()
        self._knock.setblocking(False)
        signal.set_wakeup_fd(self._knock.fileno())

    def wait(self, pipes: list[int], timeout_s: float) -> list[int]:
        """Wait for a signal or for one of the pipes, and meanwhile answer a request."""
        poller = zmq.Poller()
        for source in (self._socket, self._signals.fileno(), *pipes):
            poller.register(source, zmq.POLLIN)
        readable = dict(poller.poll(round(timeout_s * 1000)))
        if self._signals.fileno() in readable:
            self._signals.recv(64)
        if self._socket in readable:
            peer, data, *_ = self._socket.recv_multipart()
            self._socket.send_multipart((peer, msgspec.msgpack.encode(self._answer(data))))
        return [pipe for pipe in pipes if pipe in readable]

    def _answer(self, data: bytes) -> Reply:
        try:
            command = msgspec.msgpack.decode(data, type=Command)
        except (ValueError, RecursionError) as error:
            return Reply(error=f"The command is malformed: {error}.")
        try:
            if command.sensor or not isinstance(command, control.GetStatus):
                self._carry_out(command, self._root(command.sensor))
        except (UserError, OSError) as error:
            return Reply(error=str(error))
        return Reply(status=self.status())

    def _root(self, sensor: str | None) -> Child:
        names = [root.name for root in self._graph.roots]
        if not names:
            raise UserError("This run has no sensor.")
        if sensor and sensor not in names:
            raise UserError(f"There is no sensor `{sensor}`. {near_miss(sensor, names)}")
        return self._children[sensor or names[0]]

    def _carry_out(self, command: Command, root: Child) -> None:
        controls = root.wiring.controls
        match command:
            case control.GetStatus():
                pass
            case control.Record():
                self._record(root, command.on)
            case _ if root.vertex.connect:
                raise UserError(f"The source of `{root.name}` is on another host. Use --connect.")
            case control.Relearn():
                self._steer(root, replace(controls, relearns=controls.relearns + 1))
            case control.SetGate(gate_m=(near_m, far_m)):
                least_m, most_m = (
                    root.wiring.imaging.ranges_m if root.wiring.imaging else (0, far_m)
                )
                if max(near_m, least_m) >= min(far_m, most_m):
                    raise UserError(
                        "The gate must run from near to far, and take in some of the "
                        f"{least_m:g}–{most_m:g} m that are imaged."
                    )
                self._steer(root, replace(controls, gate_m=command.gate_m))
            case control.SetModel():
                from clearecho.stream.denoising.loading import load_model

                load_model(command.model)
                self._steer(root, replace(controls, model=command.model))
            case _ if isinstance(root.vertex.settings, Replay):
                assert isinstance(command, control.PlaybackCommand)
                root.send(command)
            case _:
                raise UserError(f"Only a replay can do that, and `{root.name}` is not one.")

    def _steer(self, root: Child, controls: Controls) -> None:
        root.wiring = replace(root.wiring, controls=controls)  # for its next life
        root.send(Steer(controls))

    def _recorders(self, root: Child) -> list[tuple[Child, Recorder]]:
        return [
            (child, child.vertex.settings)
            for child in self._children.values()
            if isinstance(child.vertex.settings, Recorder) and child.vertex.root is root.vertex
        ]

    def _record(self, root: Child, on: bool) -> None:
        recorders = self._recorders(root)
        if not on:
            for child, _ in recorders:
                child.finish()
            return
        if any(not child.over for child, _ in recorders):
            raise UserError(f"`{root.name}` is already being recorded.")
        if root.vertex.gives != "raw":
            raise UserError(f"The raw frames of `{root.name}` are on another host. Use --connect.")
        # A folder of segments is added to. Otherwise the name is ours to choose, never a client's.
        output = Path(time.strftime(f"{root.name}-%Y%m%d-%H%M%S.mcap")).absolute()
        vertex = Vertex(f"{root.name}-recorder", Recorder(output=output), upstream=root.vertex)
        for child, settings in recorders:
            vertex = child.vertex
            if not settings.recording.in_segments(settings.output):
                vertex.settings = Recorder(output=output)
        child = Child(vertex, self._graph.wiring(vertex, self._supervisor.bus))
        if before := self._children.get(vertex.name):
            child.earlier, child.report = before.earlier, before.report
        self._children[vertex.name] = child
        log.info("Recording %s.", root.name)

    def status(self) -> Status:
        sensors = tuple(self._sensor(self._children[root.name]) for root in self._graph.roots)
        nodes = tuple(child.status() for child in self._children.values())
        well = all(node.state in ("running", "finished") for node in nodes if node.type != "viewer")
        healthy = well and not any(sensor.stale for sensor in sensors)
        return Status(healthy=healthy, sensors=sensors, nodes=nodes)

    def _sensor(self, root: Child) -> SensorStatus:
        report = root.report
        age_s = report.frame_ns and (time.monotonic_ns() - report.frame_ns) / 1e9
        fresh = age_s is not None and not is_stale(age_s, HEALTH_GRACE_S, report.period_s)
        paused = bool(report.playback and report.playback.paused)
        outputs = [s.output for child, s in self._recorders(root) if child.state == "running"]
        return SensorStatus(
            name=root.name,
            bus=root.wiring.bus,
            source=report.source,
            stale=not (fresh or paused) or root.process is None,
            age_s=age_s,
            controls=root.wiring.controls,
            recording=str(outputs[0]) if outputs else None,
            playback=report.playback,
        )

    def __enter__(self) -> "Desk":
        return self

    def __exit__(self, *_: object) -> None:
        signal.set_wakeup_fd(-1)
        self._signals.close()
        self._knock.close()
        self._context.destroy()
