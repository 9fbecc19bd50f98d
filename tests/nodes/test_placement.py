"""In a process of its own, because placing one changes all its threads."""

import os
import subprocess
import sys

import pytest

from clearecho.launch.graph import Graph
from clearecho.nodes.settings import Python, Sim

SCRIPT = """
import os
from clearecho.nodes.placement import Placement
placement = Placement(0)
def show(): print(len(os.sched_getaffinity(0)), os.sched_getscheduler(0))
placement.observe(100_000, 1); show()
placement.observe_rate(5000); placement.observe(100_000, 2); show()
placement.observe_rate(30); placement.observe(100_000, 3); show()
for now_ns in (4, 5, 6): placement.observe(50_000_000, now_ns)
show()
"""


def test_a_node_gathers_when_idle_batches_in_a_flood_and_spreads_when_late():
    lines = subprocess.check_output([sys.executable, "-P", "-c", SCRIPT], text=True).splitlines()
    cores, batch, usual = len(os.sched_getaffinity(0)), os.SCHED_BATCH, os.SCHED_OTHER
    assert lines == [f"1 {batch}", f"{cores} {batch}", f"1 {batch}", f"{cores} {usual}"]


@pytest.mark.parametrize("shares", [False, True])
def test_a_users_node_shares_the_core_only_if_asked_to(tmp_path, shares):
    graph = Graph({"sim": Sim(), "own": Python(file=tmp_path, input="sim", share_core=shares)})
    sim, own = (graph.wiring(vertex, "bus").core for vertex in graph.vertices.values())
    assert own == (sim if shares else None)
