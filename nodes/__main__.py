"""How the supervisor starts a node: `python -m clearecho.nodes JSON`, with pipes both ways."""

import os
import signal
import sys
import threading
import time
from collections import deque

GRACE_S = 1.5


def _take_orders(orders: deque[bytes], pipe: int) -> None:
    """The pipe closes however the supervisor dies. Then so do we, even in the middle of imports."""
    with os.fdopen(pipe, "rb", buffering=0) as lines:
        orders.extend(lines)  # appends each as it comes
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
    time.sleep(GRACE_S)
    os._exit(1)


def main() -> None:
    # Keep the pipes to ourselves: what a vendor's or user's code prints goes to the log.
    orders: deque[bytes] = deque()
    order_pipe, report_pipe = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    threading.Thread(target=_take_orders, args=(orders, order_pipe), daemon=True).start()
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # we may log, though not in the foreground

    from clearecho.nodes.protocol import from_json
    from clearecho.nodes.start import run_node
    from clearecho.stream.errors import reporting

    settings, wiring = from_json(sys.argv[1])
    with reporting(f"clearecho {wiring.name}"):
        run_node(settings, wiring, orders, report_pipe)


if __name__ == "__main__":
    main()
