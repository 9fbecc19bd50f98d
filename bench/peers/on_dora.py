"""The job on dora-rs: four Python nodes that pass Arrow arrays."""

import gc
import json
import sys
import time
from pathlib import Path

import numpy as np

from bench.peers.ledger import IN_FLIGHT, Ledger

ROLES = ("source", "imager", "denoiser", "subscriber")


def command(folder: Path) -> list[str]:
    nodes = [
        {"id": role, "path": sys.executable, "args": f"-m {__name__} {role}", "outputs": ["out"]}
        for role in ROLES
    ]
    for node, before in zip(nodes[1:], ROLES, strict=False):
        node["inputs"] = {"in": {"source": f"{before}/out", "queue_size": 4 * IN_FLIGHT}}
    (folder / "dataflow.yml").write_text(json.dumps({"nodes": nodes}))
    dora = Path(sys.executable).with_name("dora")
    return [str(dora), "run", str(folder / "dataflow.yml"), "--log-level", "error"]


def main(role: str) -> None:
    import pyarrow
    from dora import Node

    ledger, stage = Ledger(), None
    if role in ("imager", "denoiser"):
        from bench.peers import stages

        stage = getattr(stages, role)()
    gc.freeze()
    node = Node()

    def send(index: int, values: np.ndarray) -> None:
        node.send_output("out", pyarrow.array(values.view(np.float32).ravel()), {"index": index})

    if role == "source":
        index = 0
        for due_s, tones in ledger.schedule():
            if due_s:
                time.sleep(max(0.0, due_s - time.monotonic()))
            if tones is not None:
                ledger.sent(index)
                send(index, tones)
                index += 1
        return
    for event in node:
        if event["type"] == "INPUT":
            index, values = event["metadata"]["index"], event["value"].to_numpy()
            if role == "imager":
                send(index, stage(values.view(np.complex64).reshape(40, -1)))
            elif role == "denoiser":
                send(index, stage(values.reshape(31, 31)))
            else:
                ledger.received(index, values.reshape(31, 31))


if __name__ == "__main__":
    main(sys.argv[1])
