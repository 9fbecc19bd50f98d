"""Turns `raw` frames into `image` frames, and keeps its background where a restart finds it."""

from itertools import chain

from clearecho.nodes import settings as nodes
from clearecho.nodes.loop import Node
from clearecho.stream.imaging.imager import Imager
from clearecho.stream.imaging.snapshot_file import SnapshotFile

SNAPSHOT_S = 5.0


def run(settings: nodes.Imager, node: Node) -> None:
    imager = Imager(settings.imaging)
    kept = SnapshotFile(node.wiring.bus, node.wiring.output or "image")
    last, saved = kept.read_if_new(), None
    for image in imager.images(chain([last] if last else [], node.frames())):
        node.publish(image)
        header = image.header
        if image.learning or (saved and saved.run_id != header.run_id):
            saved = None
        due = saved is None or header.time_s - saved.time_s >= SNAPSHOT_S
        if due and (snapshot := imager.snapshot(header)):
            kept.write(snapshot)
            saved = header
    if node.input and node.input.ended:
        kept.remove()
