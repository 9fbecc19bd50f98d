"""The job on Clearecho: the usual imager and denoiser, between two nodes of a user's own."""

from pathlib import Path

from bench.peers.ledger import Ledger
from bench.timing import CLEARECHO
from clearecho.stream.arrays import WALABOT
from clearecho.stream.messages import Raw, Stamper

# They share the chain's core, as the simulator and the terminal's summary do.
OWN = f"type = 'python', file = '{__file__}', share_core = true"
LAUNCH = f"""
nodes.source = {{ {OWN}, publishes = "raw" }}
nodes.imager = {{}}
nodes.denoiser = {{}}
nodes.subscriber = {{ {OWN}, input = "denoiser" }}
"""


def command(folder: Path) -> list[str]:
    (folder / "launch.toml").write_text(LAUNCH)
    return [*CLEARECHO, "run", str(folder / "launch.toml")]


def run(_: dict, node) -> None:
    ledger = Ledger()
    if node.name == "subscriber":
        for frame in node.frames():
            ledger.received(frame.header.sequence, frame.denoised)
        return
    node.publisher()
    stamper, index = Stamper("bench", "simulated"), 0
    for due_s, tones in ledger.schedule():
        if not node.sleep_until(due_s) if due_s else node.should_stop():
            return
        if tones is not None:
            ledger.sent(index)
            node.publish(Raw(header=stamper.stamp(index / 100), array=WALABOT, tones=tones))
            index += 1
