"""Turns the detections in `image` frames into `tracks`."""

from clearecho.nodes import settings as nodes
from clearecho.nodes.loop import Node
from clearecho.stream.tracking.tracker import Tracker


def run(_: nodes.Tracker, node: Node) -> None:
    tracker = Tracker()
    for frame in node.frames():
        node.publish(tracker.process(frame))
