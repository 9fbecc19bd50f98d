"""A small VGG-style classifier, to judge a denoiser where no clean picture exists."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from clearecho.lab.training.devices import best_device, half_precision
from clearecho.stream.messages import Floats

Labels = NDArray[np.int64]

CHANNELS, SIZE = (8, 16, 32), (32, 32)
BATCH, LEARNING_RATE, WEIGHT_DECAY = 32, 1e-2, 0.05
MAX_SHIFT = 3  # columns, since the middle of an activity is known only roughly


def classified(known: Floats, labels: Labels, unknown: Floats, steps: int, seed: int) -> Labels:
    """The labels that it gives the `unknown` pictures, after training on the `known` ones."""
    torch.manual_seed(seed)
    device = best_device()
    lessons, questions = (
        functional.adaptive_avg_pool2d(torch.from_numpy(each)[:, None], SIZE).to(device)
        for each in (known, unknown)
    )
    # Each pixel's mean is taken out, so that a steady line doesn't handicap the noisy pictures.
    mean = lessons.mean(dim=(0, 3), keepdim=True)
    spread = (lessons - mean).std().clamp(min=1e-6)
    lessons, questions = (lessons - mean) / spread, (questions - mean) / spread
    answers = torch.from_numpy(labels).to(device)
    net = _vgg(int(labels.max()) + 1).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(net.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    for step in range(steps):
        share = (step + 0.5) / steps
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * min(10 * share, 1 - share)
        rows = torch.randint(len(lessons), (BATCH,))
        shifted = lessons[rows].roll(int(torch.randint(-MAX_SHIFT, MAX_SHIFT + 1, ())), dims=3)
        optimiser.zero_grad()
        with half_precision(device):
            odds: Tensor = net(shifted)
        torch.autograd.backward(functional.cross_entropy(odds.float(), answers[rows]))
        optimiser.step()
    with torch.no_grad():
        return np.asarray(net.eval()(questions).argmax(dim=1).cpu().numpy())


def _vgg(classes: int) -> nn.Module:
    """Blocks of 3×3 convolutions with a pooling after each. The first block has only one."""
    layers, inputs = list[nn.Module](), 1
    for channels in CHANNELS:
        for _ in range(1 if inputs == 1 else 2):
            convolution = nn.Conv2d(inputs, channels, 3, padding=1, bias=False)
            layers += [convolution, nn.BatchNorm2d(channels), nn.ReLU(inplace=True)]
            inputs = channels
        layers.append(nn.MaxPool2d(2))
    features = inputs * (SIZE[0] >> len(CHANNELS)) * (SIZE[1] >> len(CHANNELS))
    return nn.Sequential(*layers, nn.Flatten(), nn.Dropout(0.3), nn.Linear(features, classes))
