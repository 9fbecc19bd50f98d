"""What every node process does before and around its own work."""

import gc
import os
import signal
import sys
from collections import deque
from importlib import import_module

from clearecho.nodes.protocol import Wiring
from clearecho.nodes.settings import Denoiser, Imager, NodeSettings


def use_one_blas_thread() -> None:
    """Call before numpy is imported. A frame is too small to share, and idle threads spin."""
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[variable] = "1"


def _load_numba_without_scipy() -> None:
    """On its first kernel numba imports scipy.linalg, only to learn whether it has BLAS. Ours use
    none, and that import is a quarter of a node's start-up and 15 MiB of its memory."""
    blas = "scipy.linalg.cython_blas"
    sys.modules[blas] = None  # type: ignore[assignment]
    try:
        import_module("numba.np.arraymath")
    finally:
        del sys.modules[blas]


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
        if isinstance(settings, Imager | Denoiser):
            _load_numba_without_scipy()
        import_module(f"clearecho.nodes.{settings.type}").run(settings, node)
