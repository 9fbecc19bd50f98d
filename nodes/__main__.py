"""How the launcher starts a node: `python -m clearecho.nodes JSON`, with a pipe as stdin."""

import os
import signal
import sys
import threading
import time

GRACE_S = 1.5


def _end_with_parent() -> None:
    os.read(0, 1)  # returns when the launcher's end closes, however the launcher died
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
    time.sleep(GRACE_S)
    os._exit(1)


def main() -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()

    from clearecho.nodes.settings import from_json
    from clearecho.nodes.start import run_node
    from clearecho.stream.errors import reporting

    settings, wiring = from_json(sys.argv[1])
    with reporting(f"clearecho {settings.name}"):
        run_node(settings, wiring, sys.stdout.buffer)


if __name__ == "__main__":
    main()
