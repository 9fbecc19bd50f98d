"""What a user may choose about training."""

from typing import Literal, get_args

from msgspec import Struct

from clearecho.stream.errors import UserError

Method = Literal["dae", "sparse-dae", "stacked-sdae", "stacked-sdae-refined"]
Convolutional = Literal["dncnn", "unet", "cae"]
AnyMethod = Literal[Method, Convolutional]
Activation = Literal["linear", "tanh", "sigmoid", "relu"]
REFINED: Method = "stacked-sdae-refined"
CONVOLUTIONAL: tuple[Convolutional, ...] = get_args(Convolutional)
MAX_LAYERS, MAX_NODES = 16, 4096


class TrainingSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Whatever is None is chosen to suit the method."""

    method: AnyMethod = REFINED
    hidden: tuple[int, ...] | None = None  # the nodes, or the channels, in each hidden layer
    activation: Activation | None = None
    sparsity: float | None = None  # the weight of the L1 penalty on the codes
    epochs: int | None = None  # the most passes over the pairs
    history: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        convolutional = self.method in CONVOLUTIONAL
        if convolutional and (self.activation or self.sparsity is not None):
            raise UserError(f"--method {self.method} takes no --activation or --sparsity. Drop it.")
        if self.method != REFINED and (self.history or self.activation == "relu"):
            raise UserError(
                f"--method {self.method} can't train {'with history' if self.history else 'ReLU'}. "
                f"Drop that option, or use --method {REFINED}."
            )
        if self.method == "dae" and self.sparsity:
            raise UserError("The DAE has no sparsity. Use --method sparse-dae.")
        if self.hidden is None:
            return
        if not (
            0 < len(self.hidden) <= MAX_LAYERS
            and 0 < min(self.hidden) <= max(self.hidden) <= MAX_NODES
        ):
            raise UserError(f"Give --hidden 1 to {MAX_LAYERS} layers of 1 to {MAX_NODES} nodes.")
        if len(self.hidden) > 1 and "stacked" not in self.method and not convolutional:
            raise UserError(f"{self.method} has one hidden layer. For more, use stacked-sdae.")
