"""The convolutional denoisers. Each takes (n, 1, height, width) to the same, not yet clipped."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from clearecho.lab.training.settings import Convolutional
from clearecho.stream.denoising.model import ModelInput

STANDARD_DNCNN = (64,) * 16  # Zhang's 17 layers
CHANNELS: dict[Convolutional, tuple[int, ...]] = {
    "dncnn": (16,) * 7,
    "unet": (16, 32, 64),
    "cae": (16, 32, 64),
}
CONTRAST = 8.0  # a faint echo stands only a few hundredths over the noise


def network(method: Convolutional, made_for: ModelInput, channels: Sequence[int]) -> nn.Module:
    if method == "dncnn":
        return DnCNN(channels)
    return Hourglass(made_for, channels, skips=method == "unet")


def _layer(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class DnCNN(nn.Module):
    """It estimates the noise at full resolution, and takes that away."""

    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__()
        last = nn.Conv2d(channels[-1], 1, 3, padding=1)
        nn.init.zeros_(last.weight)
        self.noise = nn.Sequential(
            nn.Conv2d(1, channels[0], 3, padding=1),
            nn.ReLU(inplace=True),
            *(_layer(*pair) for pair in pairwise(channels)),
            last,
        )

    def forward(self, images: Tensor) -> Tensor:
        denoised: Tensor = images - self.noise(images - 0.5)
        return denoised


class Hourglass(nn.Module):
    """Each level halves the picture. With `skips` it is a UNet, and without them an autoencoder.

    No layer works at full resolution, which is what makes it quick. The UNet keeps the detail
    with a last skip: a gate for each pixel of the input. A site's interference keeps to its own
    rows or directions, so the first level learns a bias for each place.
    """

    def __init__(self, made_for: ModelInput, channels: Sequence[int], *, skips: bool) -> None:
        super().__init__()
        self.skips = skips
        self.sizes = [made_for.shape]
        for _ in channels:
            self.sizes.append(((self.sizes[-1][0] + 1) // 2, (self.sizes[-1][1] + 1) // 2))
        first, deepest, (rows, columns) = channels[0], channels[-1], self.sizes[1]
        self.stem = nn.Conv2d(2, first, 5, stride=2, padding=2)
        self.place = nn.Parameter(torch.zeros(1, first, rows, 1 if made_for.signature else columns))
        self.first = _layer(first, first)
        self.downs = nn.ModuleList(
            nn.Sequential(_layer(a, b, stride=2), _layer(b, b)) for a, b in pairwise(channels)
        )
        self.whole = nn.Conv2d(deepest, deepest, 1)  # whether anyone is there at all
        self.narrows = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(channels))
        self.ups = nn.ModuleList(_layer(a, a) for a in channels[:-1])
        self.head = nn.Conv2d(first, 4 * (1 + skips), 3, padding=1)
        with torch.no_grad():
            self.head.weight *= 0.1

    def forward(self, images: Tensor) -> Tensor:
        contrast = CONTRAST * (images - functional.adaptive_avg_pool2d(images, 1))
        stem = self.stem(torch.cat((images, contrast), dim=1))
        levels = [self.first(functional.relu(stem.add_(self.place)))]
        for down in self.downs:
            levels.append(down(levels[-1]))
        codes = levels[-1] + self.whole(functional.adaptive_avg_pool2d(levels[-1], 1))
        for depth in reversed(range(len(self.ups))):
            codes = functional.interpolate(self.narrows[depth](codes), scale_factor=2.0)
            codes = self._cropped(codes, depth + 1)
            codes = self.ups[depth](codes + levels[depth] if self.skips else codes)
        out = self._cropped(functional.pixel_shuffle(self.head(codes), 2), 0)
        return out[:, :1] + torch.sigmoid(out[:, 1:]) * images if self.skips else out

    def _cropped(self, doubled: Tensor, level: int) -> Tensor:
        """An odd side was rounded up on the way down."""
        rows, columns = self.sizes[level]
        doubled = doubled[:, :, :rows] if rows % 2 else doubled
        return doubled[:, :, :, :columns] if columns % 2 else doubled
