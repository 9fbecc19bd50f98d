"""One frame through the default convolutional model, against the 17-layer DnCNN in torch."""

import copy
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from bench.timing import hot, paced, show, verdict
from clearecho.lab.training.convolutional import exported
from clearecho.lab.training.networks import CHANNELS, STANDARD_DNCNN, network
from clearecho.stream.denoising.convolutional import ConvolutionalInfo, ConvolutionalModel
from clearecho.stream.denoising.model import ModelInput

SHAPES = {"a live signature": (64, 15), "a frontal image": (31, 31)}


def in_torch(net: torch.nn.Module, image: np.ndarray) -> dict[str, Callable[[], object]]:
    """Every mix of precision and layout, each frozen so that its normalisations are folded."""
    contenders = {}
    for dtype in (torch.float32, torch.bfloat16):
        for layout in (torch.contiguous_format, torch.channels_last):
            given = torch.from_numpy(image)[None, None].to(dtype, memory_format=layout)
            cast = copy.deepcopy(net).to(dtype=dtype, memory_format=layout).eval()
            with warnings.catch_warnings(action="ignore"):
                forms = {"frozen": torch.jit.freeze(torch.jit.trace(cast, given))}
                if dtype is torch.float32:
                    forms["oneDNN"] = torch.jit.optimize_for_inference(torch.jit.trace(cast, given))
            for form, module in forms.items():
                name = f"DnCNN-17, {dtype}, {layout}, {form}".replace("torch.", "")
                contenders[name] = partial(module, given)
    return contenders


def run() -> None:
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    for name, shape in SHAPES.items():
        print(f"  {name}, {shape[0]}×{shape[1]}:")
        made_for = ModelInput(shape=shape)
        image = np.random.default_rng(0).random(shape, np.float32)
        ours = ConvolutionalModel(
            info=ConvolutionalInfo(input=made_for, training="none: weights don't change the time"),
            graph=exported(network("unet", made_for, CHANNELS["unet"]), shape),
        )
        peers = in_torch(network("dncnn", made_for, STANDARD_DNCNN), image)
        contenders = peers | {"clearecho": partial(ours.sequence().step, image)}
        for forward in [*contenders.values()] * 3:  # torch optimises over its first calls
            forward()
        at_rate = paced(contenders, rate_hz=30, rounds=2, calls=15)
        for how, times in (("back to back", hot(contenders)), ("at 30 Hz", at_rate)):
            show(times)
            ratio = min(times[peer] for peer in peers) / times["clearecho"]
            verdict(f"times as fast as torch's best, {how}", ratio, at_least=10)
