"""Keeps a graph's nodes running, and stops them in order. No frame passes through it."""

import os
import signal
import socket
import time
from contextlib import ExitStack, suppress
from itertools import count

from msgspec.structs import replace

from clearecho.launch.child import Child
from clearecho.launch.graph import Graph
from clearecho.nodes.protocol import Proceed
from clearecho.nodes.settings import Replay, Viewer
from clearecho.nodes.start import use_one_blas_thread
from clearecho.stream.bus.address import DEFAULT_BUS, try_lock
from clearecho.stream.control import Controls
from clearecho.stream.errors import UserError, log

CHECK_S = 0.1  # while anything starts or stops
WINDOW_S = 20.0  # the sources wait this long for a window, so that it shows even a short replay
WATCHDOG_S = 1.0


class Supervisor:
    """Use it in a `with` block, which holds the bus and leaves no process behind."""

    def __init__(self, graph: Graph, bus: str | None, controls: Controls) -> None:
        self.graph, self._stack = graph, ExitStack()
        self.bus = self._claim(bus)
        self.children = {
            name: Child(vertex, replace(graph.wiring(vertex, self.bus), controls=controls))
            for name, vertex in graph.vertices.items()
        }
        self.stopping = False
        self._ready = False
        self._window_until_s = time.monotonic() + WINDOW_S
        self._watchdog_at_s = 0.0

    def _claim(self, name: str | None) -> str:
        """The named bus, or else the first free one."""
        for number in count(1):
            bus = name or (DEFAULT_BUS if number == 1 else f"run-{number}")
            if lock := try_lock(bus, "run"):
                self._stack.enter_context(lock)
                if number > 1:
                    log.info("Another run has the default bus. To reach this one: --bus %s", bus)
                return bus
            if name:
                break
        raise UserError(f"Another run is using the bus {name!r}. Stop it, or choose another --bus.")

    def run(self) -> bool:
        """Until the sources end or a signal comes. Says whether all went well."""
        use_one_blas_thread()
        signal.signal(signal.SIGINT, self._stop)
        signal.signal(signal.SIGTERM, self._stop)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
            signal.signal(signal.SIGHUP, self._stop)
        self._tend()

        from clearecho.launch.desk import Desk  # ZeroMQ loads while the nodes start

        desk = self._stack.enter_context(Desk(self))
        while not all(child.over for child in self.children.values()):
            pipes = {
                child.pipe: child for child in self.children.values() if child.pipe is not None
            }
            for pipe in desk.wait(list(pipes), WATCHDOG_S if self._is_calm() else CHECK_S):
                if not pipes[pipe].listen():
                    self._mourn(pipes[pipe])
            self._tend()
            self._tell_systemd()
        in_chains = [child for child in self.children.values() if not self._is_optional(child)]
        return not any(child.state == "failed" for child in in_chains)

    def _stop(self, *_: object) -> None:
        self.stopping = True

    def _is_calm(self) -> bool:
        children = self.children.values()
        return not self.stopping and all(c.over or c.state == "running" for c in children)

    def _is_optional(self, child: Child) -> bool:
        """A window that only watches a run, and is not what the run is for."""
        sources = [root.settings for root in self.graph.roots]
        held = any(isinstance(source, Replay) and source.hold for source in sources)
        return isinstance(child.vertex.settings, Viewer) and bool(sources) and not held

    def _mourn(self, child: Child) -> None:
        child.bury()
        if self._is_optional(child):
            if not self.stopping:
                log.info("No window now. Open one with `clearecho view`, or stop with Ctrl-C.")
        elif isinstance(child.vertex.settings, Viewer):
            self.stopping = True
        elif child.state == "failed":
            at_start = not (child.was_ready or self._ready)
            self.stopping |= child.vertex.settings.vital or at_start
        if upstream := child.vertex.upstream:
            self.children[upstream.name].send(Proceed())

    def _tend(self) -> None:
        """Start what is due, kill what has hung, and end what nothing feeds any more."""
        children, now_s = list(self.children.values()), time.monotonic()
        if self.graph.roots and all(child.over for child in children if child.vertex.in_chain):
            self.stopping = True
        window_opening = now_s < self._window_until_s and any(
            isinstance(child.vertex.settings, Viewer) and child.state == "starting"
            for child in children
        )
        for child in children:
            upstream = child.vertex.upstream
            if self.children[upstream.name].over if upstream else self.stopping:
                child.finish()
            held = window_opening and child.vertex in self.graph.roots
            if not (child.process or child.over or held) and now_s >= child.start_at_s:
                child.start()
                readers = (self.children[name] for name in child.wiring.readers)
                if any(reader.state not in ("starting", "running") for reader in readers):
                    child.send(Proceed())
            child.kill_if_hung()

    def _tell_systemd(self) -> None:
        news = []
        if not self._ready and all(child.state != "starting" for child in self.children.values()):
            self._ready = True
            news += ["READY=1"] * (not self.stopping)
        if time.monotonic() >= self._watchdog_at_s:
            self._watchdog_at_s = time.monotonic() + WATCHDOG_S
            news.append("WATCHDOG=1")
        if news and (address := os.environ.get("NOTIFY_SOCKET")):
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager, suppress(OSError):
                place = "\0" + address[1:] if address.startswith("@") else address
                manager.sendto("\n".join(news).encode(), socket.MSG_DONTWAIT, place)

    def __enter__(self) -> "Supervisor":
        return self

    def __exit__(self, *_: object) -> None:
        for child in self.children.values():
            if child.process:
                child.process.communicate()  # closing its pipe ends it
        self._stack.close()
