"""Turns `raw` frames into `image` frames, and keeps its background where a restart finds it."""

from clearecho.nodes import settings as nodes
from clearecho.nodes.loop import Node
from clearecho.stream.imaging.imager import Imager
from clearecho.stream.imaging.snapshot_file import SnapshotFile
from clearecho.stream.messages import Snapshot

SNAPSHOT_S = 5.0


def run(settings: nodes.Imager, node: Node) -> None:
    imager = Imager(settings.imaging)
    kept = SnapshotFile(node.wiring.bus, node.wiring.output or "image")
    if last := kept.read_if_new():
        imager.offer(last)
    saved = None
    for frame in node.frames():
        if isinstance(frame, Snapshot):
            imager.offer(frame)
            continue
        image, header = imager.process(frame), frame.header
        node.publish(image)
        if image.learning or (saved and saved.run_id != header.run_id):
            saved = None
        due = saved is None or header.time_s - saved.time_s >= SNAPSHOT_S
        if due and (snapshot := imager.snapshot(header)):
            kept.write(snapshot)
            saved = header
    if node.input and node.input.ended:
        kept.remove()
