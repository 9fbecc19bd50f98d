"""The paper's noise model: a convolutional WGAN-GP, scaled down for a CPU.

    critic's loss = D(generated) − D(real) + PENALTY · (‖∇D(between them)‖ − 1)²

Each pixel's mean and spread are known outright, so the networks see standardised patches, and
spend their steps on the texture.
"""

import copy
import math
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from clearecho.lab.noise.idle import SAMPLE, Idle
from clearecho.lab.noise.models import NoiseModel
from clearecho.lab.training.checkpoints import Checkpoint
from clearecho.lab.training.devices import best_device
from clearecho.stream.messages import Floats
from clearecho.stream.progress import progress

PENALTY, CRITIC_STEPS = 10.0, 2
BATCH, LEARNING_RATE, BETAS = 16, 3e-3, (0.0, 0.9)
AVERAGING = 0.02  # the generator that is kept is the mean over about this share of the steps
CHANNELS, CODES = 16, 8
CHECKPOINT_STEPS = 100
DRAWN_AT_ONCE = 128


class Generator(nn.Module):
    """A smooth level, plus a fine grain and streaks down the columns, each with a smooth gain.

    It doubles by interpolation. Learned doubling leaves a pattern that the critic can't see.
    """

    def __init__(self, shape: tuple[int, int], along_time: bool) -> None:
        super().__init__()
        self.shape = shape
        rows, columns = self.coarse_shape = math.ceil(shape[0] / 4), math.ceil(shape[1] / 4)
        self.place = nn.Parameter(torch.zeros(1, 2 * CHANNELS, rows, 1 if along_time else columns))
        self.whole = nn.Conv2d(CODES, 2 * CHANNELS, 1)
        self.coarse = nn.Conv2d(CODES, 2 * CHANNELS, 3)
        self.middle = nn.Conv2d(2 * CHANNELS, CHANNELS - CODES, 3, padding=1)
        self.fine = nn.Conv2d(CHANNELS, CHANNELS, 3, padding=1)
        self.head = nn.Conv2d(CHANNELS, 3, 3, padding=1)
        self.grain = nn.Conv2d(1, 1, 7, bias=False)
        self.streaks = nn.Sequential(
            nn.Conv2d(2, CHANNELS, (1, 5)), nn.LeakyReLU(0.2), nn.Conv2d(CHANNELS, 1, (1, 3))
        )

    def forward(self, count: int, rng: torch.Generator) -> Tensor:
        def codes(*shape: int) -> Tensor:
            drawn = torch.randn(count, *shape, generator=rng)
            return drawn.to(self.place.device, memory_format=torch.channels_last)

        (rows, columns), (height, width) = self.coarse_shape, self.shape
        x = self.coarse(codes(CODES, rows + 2, columns + 2)) + self.whole(codes(CODES, 1, 1))
        x = _doubled(self.middle(_bent(x + self.place)))
        x = _bent(self.fine(torch.cat((_bent(x), codes(CODES, *x.shape[2:])), dim=1)))
        level, gain, flash = _doubled(self.head(x))[..., :height, :width].chunk(3, dim=1)
        grain, streaks = (
            self.grain(codes(1, height + 6, width + 6)),
            self.streaks(codes(2, 1, width + 6)),
        )
        patches: Tensor = level + (1 + gain) * grain + (1 + flash) * streaks
        return patches


class Critic(nn.Module):
    def __init__(self, shape: tuple[int, int], along_time: bool) -> None:
        super().__init__()
        rows, columns = (math.ceil(side / 2) for side in shape)
        self.place = nn.Parameter(torch.zeros(1, CHANNELS, rows, 1 if along_time else columns))
        self.fine = nn.Conv2d(1, CHANNELS, 5, stride=2, padding=2)
        self.middle = nn.Conv2d(CHANNELS, 2 * CHANNELS, 3, stride=2, padding=1)
        self.coarse = nn.Conv2d(2 * CHANNELS, 2 * CHANNELS, 3, stride=2, padding=1)
        self.verdict = nn.Linear(5 * CHANNELS, 1, bias=False)

    def forward(self, patches: Tensor) -> Tensor:
        fine = _bent(self.fine(patches) + self.place)
        middle = _bent(self.middle(fine))
        scales = fine, middle, _bent(self.coarse(middle))
        totals = [x.sum(dim=(2, 3)) / math.sqrt(x.shape[2] * x.shape[3]) for x in scales]
        verdicts: Tensor = self.verdict(torch.cat(totals, dim=1))
        return verdicts


def _doubled(values: Tensor) -> Tensor:
    doubled: Tensor = functional.interpolate(values, scale_factor=2.0, mode="bilinear")
    return doubled


def _bent(values: Tensor) -> Tensor:
    return functional.leaky_relu(values, 0.2)


def critic_loss(critic: nn.Module, real: Tensor, generated: Tensor, shares: Tensor) -> Tensor:
    between = torch.lerp(real, generated, shares).requires_grad_()
    (slopes,) = torch.autograd.grad(critic(between).sum(), between, create_graph=True)
    penalty = (slopes.flatten(1).norm(dim=1) - 1).square().mean()
    of_generated, of_real = critic(torch.cat((generated, real))).chunk(2)
    loss: Tensor = of_generated.mean() - of_real.mean() + PENALTY * penalty
    return loss


def trained_gan(idle: Idle, steps: int, seed: int, checkpoints: Path | None = None) -> NoiseModel:
    view, device, sample = idle.site.view, best_device(), idle.patches(SAMPLE)
    alike = view.alike
    mean_db, sigma_db = sample.mean(alike, keepdims=True), sample.std(alike, keepdims=True)
    torch.manual_seed(seed)
    generator, critic = (
        part(view.shape, view.axes is not None).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        for part in (Generator, Critic)
    )
    averaged = copy.deepcopy(generator).requires_grad_(False)
    optimisers = for_generator, for_critic = [
        torch.optim.Adam(part.parameters(), betas=BETAS, fused=True) for part in (generator, critic)
    ]
    parts = generator, critic, averaged
    checkpoint = Checkpoint(checkpoints, (steps, seed), [sample], parts, optimisers)
    for step in progress(range(checkpoint.restore()[0], steps), "Learning the noise"):
        rng = np.random.default_rng([seed, step])
        source = _source(rng)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = LEARNING_RATE * min(1, 2 * (1 - step / steps))
        for _ in range(CRITIC_STEPS):
            standard = (idle.patches(BATCH, rng) - mean_db) / sigma_db.clip(1e-3)
            real = torch.from_numpy(standard)[:, None].to(device)
            with torch.no_grad():
                generated = generator(BATCH, source)
            shares = torch.rand(BATCH, 1, 1, 1, generator=source).to(device)
            for_critic.zero_grad()
            torch.autograd.backward(critic_loss(critic, real, generated, shares))
            for_critic.step()
        for_generator.zero_grad()
        (-critic(generator(BATCH, source)).mean()).backward(inputs=list(generator.parameters()))
        for_generator.step()
        for kept, latest in zip(averaged.parameters(), generator.parameters(), strict=True):
            kept.lerp_(latest.detach(), min(1 / (AVERAGING * steps), 1))
        if (step + 1) % CHECKPOINT_STEPS == 0 or step + 1 == steps:
            checkpoint.save(step + 1)

    limits_db = sample.min(alike, keepdims=True), sample.max(alike, keepdims=True)

    def draw(count: int, rng: np.random.Generator) -> Floats:
        source = _source(rng)
        lots = [averaged(DRAWN_AT_ONCE, source) for _ in range(0, count, DRAWN_AT_ONCE)]
        levels_db = mean_db + sigma_db * torch.cat(lots)[:count, 0].cpu().numpy()
        # The critic hardly sees a rare outlier, but in decibels one can outshine a whole picture.
        return np.asarray(levels_db.clip(*limits_db), np.float32)

    return draw


def _source(rng: np.random.Generator) -> torch.Generator:
    return torch.Generator().manual_seed(int(rng.integers(1 << 62)))
