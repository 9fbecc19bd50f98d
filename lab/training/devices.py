"""Where networks are trained, and in what precision."""

from typing import Any

import torch
from torch.overrides import TorchFunctionMode


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def half_precision(device: torch.device) -> torch.autocast:
    """It is faster where the hardware has it, and far slower elsewhere, so there it is off."""
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device))


class FullPrecision(TorchFunctionMode):
    """Within it, `Tensor.bfloat16` only copies. torch's Muon calls that on any processor."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return args[0].clone() if func is torch.Tensor.bfloat16 else func(*args, **kwargs or {})
