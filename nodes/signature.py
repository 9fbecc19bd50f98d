"""Turns `raw` frames into `doppler` or `range` signatures."""

from clearecho.nodes.loop import Node
from clearecho.nodes.settings import Signature
from clearecho.stream.messages import Snapshot
from clearecho.stream.signatures.live import SIGNATURES


def run(settings: Signature, node: Node) -> None:
    signature = SIGNATURES[settings.kind](settings.picture)
    for frame in node.frames():
        if not isinstance(frame, Snapshot):
            node.publish(signature.process(frame))
