"""Where convolutions are trained, and in what precision."""

import torch


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def half_precision(device: torch.device) -> torch.autocast:
    """It is faster where the hardware has it, and far slower elsewhere, so there it is off."""
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device))
