"""The same sparse network, trained end to end by gradient descent.

    loss = NMSE + (1 − SSIM) + sparsity · mean |codes|    (+ whether anyone is there, with history)

The forward product stays as it is, so a refined model runs as fast as one of the paper's.
"""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from clearecho.lab.data.pairs import Pairs
from clearecho.lab.evaluation.metrics import loss_windows, ssim_map
from clearecho.lab.training.devices import FullPrecision, has_bfloat16
from clearecho.lab.training.examples import Examples, Lots, examples
from clearecho.stream.denoising.gates import ALL, AVERAGE, BRIGHTNESS, LIT, LIT_GAIN, PRESENT
from clearecho.stream.denoising.model import GATES, Activation, Layer, ModelInput
from clearecho.stream.progress import progress

BATCH_RANGE, STEPS_PER_EPOCH = (64, 1024), 80
LEARNING_RATE, SHORT_RUN_STEPS = 4e-3, 1500  # a longer run does better at a lower rate
WEIGHT_DECAY = 0.05
WARM_UP = 0.03  # shares of the whole run
PATIENCE = 0.25  # once validation has not improved for this long, cool down and stop
COOLING = 0.1  # the rate falls to zero, and the images are no longer mirrored at random
PRESENCE_WEIGHT = 0.3
FALSE_ALARM_COST = 3.0  # to invent someone is this much worse than to miss them for a frame
PRESENCE_ODDS = 2.0  # the log odds for each unit of the PRESENT gate
MISS_MARGIN, MISS_COST = 0.2, 4.0  # a pixel too dim by more than the margin costs this much more
LEAK = 0.01
_ACTIVATIONS = {"linear": nn.Identity, "tanh": nn.Tanh, "sigmoid": nn.Sigmoid, "relu": nn.ReLU}


class Network(nn.Module):
    """The torch twin of `FrameSequence`. It centres its input, which `export` folds away."""

    def __init__(
        self, sample: Examples, made_for: ModelInput, hidden: Sequence[int], activation: Activation
    ) -> None:
        super().__init__()
        inputs, outputs = made_for.sizes
        self.linears = [nn.Linear(*pair) for pair in pairwise((inputs, *hidden, outputs))]
        self.registered = nn.ModuleList(self.linears)
        self.activation, self.history = _ACTIVATIONS[activation](), made_for.history
        self.miss_cost = 0.0 if made_for.signature else MISS_COST
        self.centre = torch.from_numpy(sample.inputs.mean(axis=0))
        self.windows = [torch.tensor(each) for each in loss_windows(made_for.shape)]
        self.energy = max(float(np.square(sample.clean).sum() / len(sample.clean)), 1e-6)
        self.halved = has_bfloat16(torch.device("cpu"))
        with torch.no_grad():
            last = self.linears[-1]
            last.weight *= 0.1
            last.bias[: sample.clean[0].size] = torch.from_numpy(sample.clean.mean(axis=0).ravel())
            if self.history:
                last.bias[-GATES:] = torch.tensor([0.5, 0.9, 0.1, 0.3, 0.3])

    def start_from(self, layers: Sequence[Layer]) -> None:
        with torch.no_grad():
            for linear, layer in zip(self.linears, layers, strict=True):
                linear.weight[:] = torch.from_numpy(layer.weights.T)
                linear.bias[:] = torch.from_numpy(layer.bias)
            self.linears[0].bias.add_(self.linears[0].weight @ self.centre)

    def export(self) -> tuple[Layer, ...]:
        weights = [linear.weight.detach().numpy().T for linear in self.linears]
        biases = [linear.bias.detach().numpy() for linear in self.linears]
        biases[0] = biases[0] - self.centre.numpy() @ weights[0]
        return tuple(map(Layer.rounded, weights, biases))

    def forward(self, inputs: Tensor, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The image if anyone is there, the PRESENT gate before clipping, and mean |code|."""
        codes, activity = inputs - self.centre, torch.zeros(())
        with torch.autocast("cpu", enabled=self.training and self.halved):
            for linear in self.linears[:-1]:
                codes = self.activation(linear(codes))
                activity = activity + codes.abs().mean() / (len(self.linears) - 1)
            raw = self.linears[-1](codes).float()
        if not self.history:
            return _clip_pixels(raw), torch.ones(len(raw)), activity
        drawing, raw_gates = torch.split(raw, [raw.shape[1] - GATES, GATES], dim=1)
        averaged, trust, measured, steadiness, places = pixels.unbind(1)
        drawing = _clip_pixels(drawing).gather(1, places.long())
        gates = torch.split(_clip(raw_gates), 1, dim=1)
        steady = steadiness * (LIT_GAIN * gates[LIT] * drawing).clamp(max=1)
        mixed = torch.lerp(drawing, averaged, trust * gates[AVERAGE])
        mixed = torch.lerp(mixed, measured, torch.addcmul(gates[ALL], 1 - gates[ALL], steady))
        return gates[BRIGHTNESS] * mixed, raw_gates[:, PRESENT], activity

    def loss(self, batch: Sequence[Tensor], sparsity: float) -> Tensor:
        inputs, clean, pixels, presence = batch
        images, present, activity = self(inputs, pixels)
        images = images.view_as(clean)
        # Where a ghost can't be told from a person it should stay, so too dim costs more.
        lack = (clean - images).flatten(1)
        missed = functional.relu(lack - MISS_MARGIN)
        errors = (_energy(lack) + self.miss_cost * _energy(missed)) / self.energy
        errors = errors + 1 - ssim_map(images, clean, *self.windows).mean((1, 2))
        if self.history:
            # The drawing is judged only where there is someone to draw; the gate does the rest.
            surprise = functional.softplus(-presence.sign() * PRESENCE_ODDS * (present - 0.5))
            cost = presence.relu() + FALSE_ALARM_COST * (presence < 0)
            errors = errors * presence.relu() + PRESENCE_WEIGHT * cost * surprise
        total: Tensor = errors.mean() + sparsity * activity
        return total


def _energy(rows: Tensor) -> Tensor:
    energies: Tensor = torch.linalg.vecdot(rows, rows)
    return energies


def _clip(values: Tensor) -> Tensor:
    """Clip to 0..1. While training a little leaks, or an output that strayed could not return."""
    clipped = values.clamp(0, 1)
    return torch.lerp(clipped, values, LEAK) if values.requires_grad else clipped


def _clip_pixels(values: Tensor) -> Tensor:
    """Few pixels reach 1, so training saves time by clipping only at 0."""
    return functional.leaky_relu(values, LEAK) if values.requires_grad else _clip(values)


def _optimisers(network: Network) -> list[torch.optim.Optimizer]:
    """Images are smooth, so a few directions swamp each gradient, and Muon evens them out.

    It takes only matrices, so Adam has the biases.
    """
    weights = [linear.weight for linear in network.linears]
    muon = torch.optim.Muon(
        weights, weight_decay=WEIGHT_DECAY, ns_steps=3, adjust_lr_fn="match_rms_adamw"
    )
    return [muon, torch.optim.Adam([linear.bias for linear in network.linears])]


def refine(
    training: Pairs,
    validation: Pairs,
    made_for: ModelInput,
    *,
    hidden: Sequence[int],
    activation: Activation,
    sparsity: float,
    epochs: int,
    seed: int,
    start: Sequence[Layer] | None = None,
) -> tuple[tuple[Layer, ...], list[float]]:
    """The layers that did best on `validation`, and its loss after each epoch."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    lots = Lots(training, made_for, rng)
    network = Network(next(lots.epoch(mirror=False)), made_for, hidden, activation)
    if start:
        network.start_from(start)
    optimisers = _optimisers(network)
    held_out = [torch.from_numpy(field) for field in examples(validation, made_for)]
    size = int(np.clip(len(training) / STEPS_PER_EPOCH, *BATCH_RANGE))
    rate = LEARNING_RATE * min(1, SHORT_RUN_STEPS * size / (epochs * len(training))) ** 0.3
    losses: list[float] = []
    best, seen, last = network.export(), 0, epochs
    cooling = math.ceil(COOLING * epochs)
    for number in progress(range(epochs), "Refining"):
        network.train()
        # A signature's mirror image is of no scene: near would be far, and later earlier.
        for lot in lots.epoch(mirror=number < last - cooling and not made_for.signature):
            fields = [torch.from_numpy(field) for field in lot]
            for rows in torch.randperm(len(lot.clean)).chunk(math.ceil(len(lot.clean) / size)):
                done = (seen + len(rows) / 2) / len(training)  # in epochs
                pace = min(done / (WARM_UP * epochs), 1 - done / epochs, (last - done) / cooling)
                seen += len(rows)
                network.zero_grad()
                batch = [field.index_select(0, rows) for field in fields]
                torch.autograd.backward(network.loss(batch, sparsity))
                for optimiser in optimisers:
                    optimiser.param_groups[0]["lr"] = rate * pace
                    with nullcontext() if network.halved else FullPrecision():
                        optimiser.step()
        network.eval()
        with torch.no_grad():
            losses.append(float(network.loss(held_out, 0.0).nan_to_num(math.inf)))
        stale = number - int(np.argmin(losses))
        if stale == 0:
            best = network.export()
        elif stale > PATIENCE * epochs:
            last = min(last, number + 1 + cooling)
        if number + 1 == last:
            break
    return best, losses
