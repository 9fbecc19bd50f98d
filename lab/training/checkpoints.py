"""Training's state as plain arrays, so that a run that was interrupted goes on where it stopped."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from clearecho.stream.errors import log
from clearecho.stream.files import new_file, read_npz

MAX_BYTES = 4 << 30


class Checkpoint:
    """Its file in `folder` is named after the run, so no other run takes it up.

    With no folder, nothing is kept.
    """

    def __init__(
        self,
        folder: Path | None,
        settings: object,
        data: Sequence[NDArray[Any]],
        networks: Sequence[nn.Module],
        optimisers: Sequence[torch.optim.Optimizer],
    ) -> None:
        self._networks, self._optimisers, self._path = nn.ModuleList(networks), optimisers, None
        if folder:
            digest = hashlib.sha256(msgspec.json.encode([settings, repr(self._networks)]))
            for array in data:
                digest.update(np.ascontiguousarray(array).data)
            self._path = folder / f"{digest.hexdigest()[:32]}.npz"

    def save(self, steps: int, losses: Sequence[float] = ()) -> None:
        if self._path is None:
            return
        tensors = {f"weights/{name}": value for name, value in self._networks.state_dict().items()}
        for number, optimiser in enumerate(self._optimisers):
            for index, state in optimiser.state_dict()["state"].items():
                tensors |= {f"{number}/{index}/{name}": value for name, value in state.items()}
        arrays: dict[str, Any] = {name: value.cpu().numpy() for name, value in tensors.items()}
        self._path.parent.mkdir(exist_ok=True)
        with new_file(self._path, force=True) as file:
            np.savez(file, allow_pickle=False, steps=steps, losses=losses, **arrays)

    def restore(self) -> tuple[int, list[float]]:
        """How many steps are done, and the losses so far."""
        if self._path is None or not self._path.exists():
            return 0, []
        arrays = read_npz(self._path, limit_bytes=MAX_BYTES)
        self._networks.load_state_dict(_under("weights", arrays))
        for number, optimiser in enumerate(self._optimisers):
            saved = optimiser.state_dict()
            indices = [index for group in saved["param_groups"] for index in group["params"]]
            saved["state"] = {index: _under(f"{number}/{index}", arrays) for index in indices}
            optimiser.load_state_dict(saved)
            # A fused optimiser takes its moments to be laid out in memory as the weights are.
            for weights, state in optimiser.state.items():
                for name in state.keys() - {"step"}:
                    state[name] = torch.empty_like(weights).copy_(state[name])
        log.info("Resuming after step %d, from %s.", arrays["steps"], self._path.parent)
        return int(arrays["steps"]), arrays["losses"].tolist()


def _under(folder: str, arrays: dict[str, NDArray[Any]]) -> dict[str, torch.Tensor]:
    return {
        name.removeprefix(f"{folder}/"): torch.from_numpy(values)
        for name, values in arrays.items()
        if name.startswith(f"{folder}/")
    }
