"""The default network against the 17-layer DnCNN, on the same pairs in the same number of steps.

It takes some minutes a seed, nearly all of them the DnCNN's. The site is simulated.
"""

import time

import numpy as np
import torch

from bench.timing import verdict
from clearecho.lab.evaluation.metrics import score
from clearecho.lab.noise.interference import interfered_room
from clearecho.lab.noise.mixing import Mixer
from clearecho.lab.noise.people import simulated_people
from clearecho.lab.training.methods import train
from clearecho.lab.training.networks import STANDARD_DNCNN
from clearecho.lab.training.settings import TrainingSettings

PAIRS, SEEDS = 16_000, 2


def run() -> None:
    torch.set_num_threads(1)
    known, unseen = interfered_room().split(0.3)
    site, shortfalls = known.site, []
    for seed in range(SEEDS):
        rng, ssim = np.random.default_rng(seed), {}
        pairs = Mixer(known, simulated_people(site, 400, rng), known.patches).lessons(
            PAIRS, None, rng
        )
        tester = Mixer(unseen, simulated_people(site, 120, rng), unseen.patches)
        test, _ = tester.pairs(np.linspace(-10, 25, 800, dtype=np.float32), rng)
        for method, hidden in (("unet", None), ("dncnn", STANDARD_DNCNN)):
            settings = TrainingSettings(method=method, hidden=hidden, epochs=1, seed=seed)
            start_s = time.process_time()
            model = train(pairs, pairs[:16], settings, "the benchmark").model
            took_s = time.process_time() - start_s
            ssim[method], nmse, _ = score(model.denoise(test.noisy), test.clean)
            print(
                f"  {method} {seed}: SSIM {ssim[method]:.3f}, NMSE {nmse:.3f}, {took_s:.0f} s",
                flush=True,
            )
        shortfalls.append(ssim["dncnn"] - ssim["unet"])
    verdict("hundredths of SSIM below the DnCNN", 100 * np.mean(shortfalls), at_most=1)
