"""From named nodes to a graph: who feeds whom, on which bus, and under which topic."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches

from msgspec.structs import replace

from clearecho.nodes.protocol import Wiring
from clearecho.nodes.settings import (
    Corner,
    Imager,
    NodeSettings,
    Python,
    Receiver,
    Recorder,
    Replay,
    Sim,
    Tracker,
)
from clearecho.stream.errors import UserError


def near_miss(word: str, choices: list[str]) -> str:
    close = get_close_matches(word.lower(), choices, n=1)
    return f"Did you mean `{close[0]}`?" if close else f"Choose from: {', '.join(choices)}."


@dataclass(eq=False)
class Vertex:
    name: str
    settings: NodeSettings
    upstream: "Vertex | None" = None
    connect: str | None = None  # the gateway that feeds it instead
    readers: list["Vertex"] = field(default_factory=list)

    @property
    def gives(self) -> str | None:
        return self.settings.publishes if isinstance(self.settings, Python) else self.settings.gives

    @property
    def root(self) -> "Vertex":
        return self.upstream.root if self.upstream else self

    @property
    def in_chain(self) -> bool:
        """Whether frames pass through it. The others serve the whole run."""
        return bool(self.upstream or self.connect or self.gives)


class Graph:
    """Each source, and each node fed from another host, heads a chain with a bus of its own."""

    def __init__(self, nodes: Mapping[str, NodeSettings]) -> None:
        self.vertices = {name: Vertex(name, settings) for name, settings in nodes.items()}
        for vertex in self.vertices.values():
            self._connect(vertex)
        self.roots = [v for v in self.vertices.values() if v.in_chain and not v.upstream]
        read = [s.recording for s in nodes.values() if isinstance(s, Replay)]
        read += filter(
            None, (s.imaging.background for s in nodes.values() if isinstance(s, Imager))
        )
        for output in (s.output for s in nodes.values() if isinstance(s, Recorder)):
            if {output.resolve(), output.resolve().parent} & {path.resolve() for path in read}:
                raise UserError(f"{output} is also the background or the replay. Record elsewhere.")

    def _connect(self, vertex: Vertex) -> None:
        settings, key = vertex.settings, f"nodes.{vertex.name}.input"
        if not isinstance(settings, Receiver) or not (settings.input or settings.takes):
            return
        if settings.input and "@" in settings.input:
            if settings.takes is None:
                raise UserError(f"{key}: a python node must be fed by a node on this host.")
            vertex.connect = settings.input
            return
        fitting = [
            other.name
            for other in self.vertices.values()
            if other is not vertex and other.gives and settings.takes in (None, other.gives)
        ]
        if not fitting:
            raise UserError(f"{key}: no node publishes the {settings.takes or 'frames'} it needs.")
        if settings.input is None and len(fitting) > 1:
            raise UserError(f"{key} is needed, to choose from: {', '.join(fitting)}.")
        name = settings.input or fitting[0]
        if name not in fitting:
            problem = f"publishes no {settings.takes}" if name in self.vertices else "is not a node"
            raise UserError(f"{key}: `{name}` {problem}. {near_miss(name, fitting)}")
        upstream = self.vertices[name]
        if upstream.root is vertex:
            raise UserError(f"{key}: `{name}` is itself fed by `{vertex.name}`, in a circle.")
        vertex.upstream = upstream
        upstream.readers.append(vertex)
        if isinstance(settings, Tracker):
            self._ask_for_detections(upstream)

    def _ask_for_detections(self, vertex: Vertex) -> None:
        imagers = [vertex] if isinstance(vertex.settings, Imager) else self.vertices.values()
        for one in imagers:
            if isinstance(one.settings, Imager):
                one.settings = replace(
                    one.settings, imaging=replace(one.settings.imaging, detect=True)
                )

    def chain(self, root: Vertex) -> list[Vertex]:
        return [vertex for vertex in self.vertices.values() if vertex.root is root]

    def bus_of(self, root: Vertex, bus: str) -> str:
        return bus if root not in self.roots[1:] else f"{bus}-{root.name}"

    def topic_of(self, vertex: Vertex) -> str | None:
        """Of several publishers of one kind in a chain, the last one named has the plain name."""
        if vertex.gives is None:
            return None
        last = [other for other in self.chain(vertex.root) if other.gives == vertex.gives][-1]
        return vertex.gives if vertex is last else f"{vertex.gives}.{vertex.name}"

    def wiring(self, vertex: Vertex, bus: str) -> Wiring:
        root, source = vertex.root, vertex.root.settings
        flat_out = isinstance(source, Sim | Corner | Replay) and source.speed is None
        shares_core = vertex.settings.in_line and not flat_out
        imagers = [one.settings for one in self.chain(root) if isinstance(one.settings, Imager)]
        return Wiring(
            name=vertex.name,
            sensor=root.name if vertex.in_chain else None,
            bus=self.bus_of(root, bus),
            input=self.topic_of(vertex.upstream) if vertex.upstream else None,
            connect=vertex.connect,
            output=self.topic_of(vertex),
            readers=tuple(reader.name for reader in vertex.readers),
            lossless=flat_out or isinstance(source, Replay),
            imaging=imagers[0].imaging if imagers and vertex is root else None,
            # By our pid, so that several runs start on different cores.
            core=os.getpid() + self.roots.index(root) if shares_core else None,
        )
