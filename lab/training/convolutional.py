"""Trains a convolutional denoiser by gradient descent on NMSE + (1 − SSIM), and exports it."""

import io
import math
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

from clearecho.lab.data.pairs import Pairs
from clearecho.lab.evaluation.metrics import loss_windows, ssim_map
from clearecho.lab.training.checkpoints import Checkpoint
from clearecho.lab.training.devices import best_device, half_precision
from clearecho.lab.training.networks import CHANNELS, network
from clearecho.lab.training.settings import Convolutional, TrainingSettings
from clearecho.stream.denoising.convolutional import MAX_VALUES
from clearecho.stream.denoising.model import ModelInput
from clearecho.stream.errors import UserError
from clearecho.stream.messages import Floats
from clearecho.stream.progress import progress

BATCH, LONG_RUN_PAIRS = 16, 60_000  # a longer run doubles its batch, which costs less a pair
LEARNING_RATE, WEIGHT_DECAY, WARM_UP = 6e-3, 0.02, 0.05
LEAK = 0.02  # below black, or a pixel that strayed there could not return
CHECKPOINT_STEPS = 500
# Unless told otherwise, forward passes cost about this much in all: a few minutes on one core.
FLOP_BUDGET, MAX_EPOCHS = 3e12, 60
LEAST_FLOPS = 8e6  # a smaller network takes no less time
MAX_CHANNELS = 512
OPSET = 17


class _Loss:
    def __init__(self, pairs: Pairs, device: torch.device) -> None:
        self._windows = [torch.tensor(each, device=device) for each in loss_windows(pairs.shape)]
        self._power = max(float(np.square(pairs.clean[:4096]).mean()), 1e-6)

    def __call__(self, raw: Tensor, clean: Tensor) -> Tensor:
        images, clean = functional.leaky_relu(raw[:, 0].float(), LEAK), clean[:, 0]
        error = functional.mse_loss(images, clean) / self._power
        loss: Tensor = error + 1 - ssim_map(images, clean, *self._windows).mean()
        return loss


def fit(
    method: Convolutional,
    training: Pairs,
    validation: Pairs,
    made_for: ModelInput,
    settings: TrainingSettings,
    checkpoints: Path | None = None,
) -> tuple[nn.Module, list[float]]:
    """The trained network, on the CPU, and its loss on `validation` after each epoch."""
    channels = settings.hidden or CHANNELS[method]
    if max(channels) > MAX_CHANNELS or 4 * sum(channels) * training.clean[0].size > MAX_VALUES:
        raise UserError(
            f"That network is too large. Give --hidden less, and at most {MAX_CHANNELS} a layer."
        )
    torch.manual_seed(settings.seed)
    net, device = network(method, made_for, channels), best_device()
    affordable = int(FLOP_BUDGET / (len(training) * max(_flops(net, made_for.shape), LEAST_FLOPS)))
    epochs = settings.epochs or min(max(affordable, 1), MAX_EPOCHS)
    net.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(
        net.parameters(), betas=(0.9, 0.99), weight_decay=WEIGHT_DECAY, fused=True
    )
    data, loss = (training.clean, training.noisy), _Loss(training, device)
    checkpoint = Checkpoint(checkpoints, (settings, epochs), data, [net], [optimiser])
    done, losses = checkpoint.restore()
    size = BATCH * (1 + (epochs * len(training) > LONG_RUN_PAIRS))
    steps_each = max(len(training) // size, 1)
    steps = epochs * steps_each
    net.train()
    for step in progress(range(done, steps), "Training"):
        epoch, place = divmod(step, steps_each)
        if place == 0 or step == done:
            order = np.random.default_rng([settings.seed, epoch]).permutation(len(training))
        clean, noisy = (_batch(each[order[place * size :][:size]], device) for each in data)
        share = (step + 0.5) / steps
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * min(share / WARM_UP, 1 - share)
        optimiser.zero_grad()
        with half_precision(device):
            raw = net(noisy)
        torch.autograd.backward(loss(raw, clean))
        optimiser.step()
        if place == steps_each - 1:
            losses.append(_validated(net, validation, loss, device))
        if place == steps_each - 1 or (step + 1) % CHECKPOINT_STEPS == 0:
            checkpoint.save(step + 1, losses)
    return net.to("cpu", memory_format=torch.contiguous_format).eval(), losses  # type: ignore[call-overload]


def exported(net: nn.Module, shape: tuple[int, int]) -> onnx.ModelProto:
    """For one image at a time, with its normalisations folded into the weights."""
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        # The tracing exporter takes milliseconds and no other package; the newer one needs both.
        torch.onnx.export(
            nn.Sequential(net, nn.Hardtanh(0, 1)).eval(),
            (torch.zeros(1, 1, *shape),),
            file,  # type: ignore[arg-type]
            input_names=["noisy"],
            output_names=["denoised"],
            opset_version=OPSET,
            dynamo=False,
        )
    return onnx.load_model_from_string(file.getvalue())


def _batch(images: Floats, device: torch.device) -> Tensor:
    return torch.from_numpy(images)[:, None].to(device, memory_format=torch.channels_last)


def _flops(net: nn.Module, shape: tuple[int, int]) -> int:
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        net.eval()(torch.zeros(1, 1, *shape))
    return int(counter.get_total_flops())


def _validated(net: nn.Module, pairs: Pairs, loss: _Loss, device: torch.device) -> float:
    net.eval()
    total = 0.0
    with torch.no_grad():
        for rows in np.array_split(np.arange(len(pairs)), math.ceil(len(pairs) / BATCH)):
            raw = net(_batch(pairs.noisy[rows], device))
            total += len(rows) * float(loss(raw, _batch(pairs.clean[rows], device)))
    net.train()
    return total / len(pairs)
