"""What every node process does before and around its own work."""

import gc
import os
import signal
from collections import deque
from importlib import import_module

from clearecho.nodes.protocol import Wiring
from clearecho.nodes.settings import NodeSettings


def use_one_blas_thread() -> None:
    """Call before numpy is imported. A frame is too small to share, and idle threads spin."""
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[variable] = "1"


def run_node(
    settings: NodeSettings,
    wiring: Wiring,
    orders: deque[bytes] | None = None,
    report_pipe: int | None = None,
) -> None:
    """Run a node in this process until its stream ends, or an order or a signal stops it."""
    use_one_blas_thread()
    gc.disable()  # imports make many objects and no garbage; `Node.ready` turns it on again
    from clearecho.nodes.loop import Node

    with Node(settings, wiring, deque() if orders is None else orders, report_pipe) as node:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: node.interrupt())
        import_module(f"clearecho.nodes.{settings.type}").run(settings, node)
