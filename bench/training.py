"""The paper's trainer on its 961×360 set against a literal version, and its memory at scale."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from bench.timing import verdict
from clearecho.lab.studies.frontal import ORIENTATIONS, paper_pairs
from clearecho.lab.training.alternating import CODE_PENALTY, COUPLING, ISTA_STEPS, Alternation
from clearecho.lab.training.methods import ALTERNATING_SPARSITY, MAX_ROUNDS, STACKED
from clearecho.lab.training.ridge import Affine

MANY_PAIRS = 100_000


class Literal(Alternation):
    """The equations as they are written: `lstsq` for each W, and ISTA on the stacked system."""

    def fit_weights(self) -> None:
        self.maps = []
        for layer, inputs in enumerate([self.noisy, *self.codes]):
            count, size = inputs.shape
            targets = self.target(layer)
            ridge = np.sqrt(count * (CODE_PENALTY if layer else self.penalty)) * np.eye(
                size, size + 1
            )
            system = np.vstack((np.column_stack((inputs, np.ones(count))), ridge))
            wanted = np.vstack((targets, np.zeros((size, targets.shape[1]))))
            solved = np.linalg.lstsq(system, wanted)[0].astype(np.float32)
            self.maps.append(Affine(solved[:-1], solved[-1]))

    def fit_codes(self) -> None:
        for layer, z in enumerate(self.codes):
            weights, bias = self.maps[layer + 1]
            above = np.sqrt(self.weight(layer + 1))
            below = self.squash.apply(self.maps[layer]([self.noisy, *self.codes][layer]))
            system = np.hstack((above * weights, np.sqrt(COUPLING) * np.eye(len(weights))))
            wanted = np.hstack((above * (self.target(layer + 1) - bias), np.sqrt(COUPLING) * below))
            step = 1 / np.linalg.norm(system, 2) ** 2
            for _ in range(ISTA_STEPS):
                z = z + step * (wanted - z @ system) @ system.T
                z = np.sign(z) * np.maximum(np.abs(z) - step * self.sparsity / 2, 0)
                z = z.clip(self.squash.low, self.squash.high)
            self.codes[layer] = z.astype(np.float32)


def run() -> None:
    pairs = paper_pairs(seed=0)
    training, validation = pairs[:-ORIENTATIONS], pairs[-ORIENTATIONS:]
    settings = {"hidden": STACKED, "activation": "tanh", "sparsity": ALTERNATING_SPARSITY}
    times_s, objectives = {Alternation: [], Literal: []}, {}
    for _ in range(2):  # on one thread, so processor time is a fair clock
        for trainer, times in times_s.items():
            start_s = time.process_time()
            objectives[trainer] = trainer(training, validation, seed=0, **settings).run(MAX_ROUNDS)
            times.append(time.process_time() - start_s)
    for trainer, times in times_s.items():
        history = objectives[trainer]
        print(
            f"  {trainer.__name__:<14}{np.median(times):7.2f} s, "
            f"objective {history[-1]:.5f} after {len(history)} rounds"
        )
    assert np.isclose(objectives[Alternation][-1], objectives[Literal][-1], rtol=1e-2)
    ratio = np.median(times_s[Literal]) / np.median(times_s[Alternation])
    verdict("times as fast as the literal version", ratio, at_least=10)

    with tempfile.TemporaryDirectory() as folder:
        many = pairs[np.arange(MANY_PAIRS) % len(pairs)]
        np.savez(Path(folder, "pairs.npz"), clean=many.clean, noisy=many.noisy)
        del many
        command = "-P -m clearecho.launch train pairs.npz -o model.npz --method stacked-sdae"
        command += " --epochs 2"  # every round needs the same memory
        child = subprocess.Popen(
            [sys.executable, *command.split()], cwd=folder, stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(child.pid, 0)
        assert status == 0
    cpu_s = usage.ru_utime + usage.ru_stime
    print(f"  two rounds of `clearecho train` on {MANY_PAIRS:,} pairs: {cpu_s:.0f} s of CPU")
    verdict("its peak memory, GiB", usage.ru_maxrss / 2**20, at_most=2)
