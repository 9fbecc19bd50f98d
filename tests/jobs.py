"""A job that tests can hold up, and that worker processes can import."""

import os
import time
from pathlib import Path

import numpy as np

from clearecho.stream.errors import UserError


def gated(file, gate, seed):
    Path(gate, f"began-{seed}.{os.getpid()}").touch()
    while not Path(gate, "open").exists():
        time.sleep(0.01)
    if Path(gate, f"fail-{seed}").exists():
        raise UserError(f"job {seed} fails")
    matrix = np.random.default_rng(seed).random((300, 300))
    np.save(file, matrix @ matrix)
