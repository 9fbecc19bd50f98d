"""A trained network, and what it was trained for. A dense one saves as plain arrays and JSON."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import IO, TYPE_CHECKING, Annotated, Any, Literal, Protocol

import msgspec
import numpy as np
from msgspec import Meta, Struct
from numpy.typing import ArrayLike, NDArray

from clearecho.stream.errors import UserError
from clearecho.stream.messages import Aperture, Floats, SignatureAxes
from clearecho.stream.signatures.settings import SignatureSettings

if TYPE_CHECKING:
    from clearecho.stream.denoising.batches import Batches
    from clearecho.stream.denoising.convolutional import ConvolutionalInfo
    from clearecho.stream.denoising.forward import ForwardProduct
    from clearecho.stream.denoising.sequence import FrameSequence

FORMAT_VERSION = 2
PITCH_TOLERANCE = 0.1  # admits the Walabot's EU and US bands, whose beams differ by 5%
# A model with history takes views and notes (see history.py), and puts out gates after its pixels.
VIEWS, NOTES, GATES = 8, 46, 5

Activation = Literal["linear", "tanh", "sigmoid", "relu"]
_Size = Annotated[int, Meta(ge=1)]


def cell_count(shape: tuple[int, int]) -> int:
    """The size of a view: every second row and column of an image."""
    return math.prod((side + 1) // 2 for side in shape)


class ModelInput(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The images that a model was made for. Their values are linear amplitudes in 0..1."""

    shape: tuple[_Size, _Size]
    aperture: Aperture | None = None  # None if the training pairs did not say
    signature: SignatureAxes | None = None  # if the images are signatures, and that is known
    history: bool = False  # it also takes the frames before, where there are any
    ranges: bool = False  # and with them each pixel's range, the scale and the time
    centred: bool = False  # and it sees them with the strongest person in the middle
    smoothed: bool = False  # and each output leans on the one before, as far as they are alike
    wakes: bool = False  # and its history starts afresh when a dark room lights up

    @property
    def sizes(self) -> tuple[int, int]:
        """How many inputs and outputs the network has."""
        pixels = math.prod(self.shape)
        if self.history:
            return VIEWS * cell_count(self.shape) + NOTES, pixels + GATES
        return pixels, pixels

    def misfit(self, shape: tuple[int, ...], aperture: Aperture | None) -> str | None:
        """Why such images don't fit, as far as is known. None if they do."""
        if shape != self.shape:
            return "it is for {}×{} images, not {}×{}".format(*self.shape, *shape)
        ours = self.aperture
        if ours is None or aperture is None:
            return None
        if (ours.method, ours.columns, ours.rows) == (
            aperture.method,
            aperture.columns,
            aperture.rows,
        ) and np.allclose(aperture.pitch_wavelengths, ours.pitch_wavelengths, PITCH_TOLERANCE):
            return None
        return f"it is for images from {ours}, not from {aperture}"


class _Version(Struct):
    format_version: int


def stored_version(description: str | bytes) -> int:
    """Read before the rest, whose fields a later format may have changed."""
    return msgspec.json.decode(description, type=_Version).format_version


class ModelInfo(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format_version: int = FORMAT_VERSION
    input: ModelInput
    activation: Activation  # of every layer but the last, which is clipped to 0..1
    training: str  # how it was made, for people to read


@dataclass(frozen=True, kw_only=True)
class Layer:
    """`x @ weights + bias`. Memory traffic limits a frame's speed, so weights are integers."""

    levels: NDArray[np.int16]  # (inputs, outputs)
    steps: Floats  # (outputs,): what one level is worth
    bias: Floats  # (outputs,)

    @classmethod
    def rounded(cls, weights: ArrayLike, bias: ArrayLike, bits: int = 16) -> "Layer":
        """The layer nearest to float `weights` of shape (inputs, outputs)."""
        exact = np.asarray(weights, np.float64)
        steps = np.maximum(np.abs(exact).max(axis=0) / (2 ** (bits - 1) - 1), 1e-20).astype(
            np.float32
        )
        levels = np.rint(exact / steps).astype(np.int16)
        return cls(levels=levels, steps=steps, bias=np.asarray(bias, np.float32))

    @property
    def weights(self) -> Floats:
        return np.ascontiguousarray(self.levels * self.steps, np.float32)


class Frames(Protocol):
    """A model applied to one frame after another. `FrameSequence` says more."""

    def reset(self) -> None: ...

    def step(
        self, image: Floats, range_m: Floats | None = None, scale: float = 0.0, time_s: float = 0.0
    ) -> Floats: ...

    def denoise(self, images: ArrayLike) -> Floats: ...


@dataclass(frozen=True, kw_only=True)
class AnyModel(ABC):
    """What the nodes and commands need of a model, be it dense or convolutional."""

    info: "ModelInfo | ConvolutionalInfo"
    name: str = "unsaved"

    @property
    def picture(self) -> SignatureSettings | None:
        """How a signature node makes its input, if the model says."""
        return None if isinstance(self.info, ModelInfo) else self.info.picture

    @abstractmethod
    def sequence(self) -> Frames:
        """A fresh start, for frames that follow each other."""

    @abstractmethod
    def save(self, file: IO[bytes]) -> None: ...

    @abstractmethod
    def denoise(self, images: ArrayLike) -> Floats:
        """Denoise one image (height, width), or many (..., height, width), each on its own."""

    def checked(self, images: ArrayLike) -> Floats:
        """The images as C-contiguous float32, if they are what the model takes."""
        given = np.asarray(images)
        if given.dtype.kind not in "fiub" or given.ndim < 2 or not given.size:
            raise UserError(
                f"Images must be real numbers of shape (height, width) or (n, height, width), "
                f"not {given.dtype} {given.shape}."
            )
        if reason := self.info.input.misfit(given.shape[-2:], None):
            raise UserError(self.misfit_message(reason))
        if not (given.min() >= -1e-3 and given.max() <= 1 + 1e-3):
            raise UserError(
                f"Images must be linear amplitudes in 0..1, but these span {given.min():g} to "
                f"{given.max():g}. Divide each by its peak, and drop any that is not finite."
            )
        return np.ascontiguousarray(given, np.float32)

    def misfit_message(self, reason: str) -> str:
        return (
            f"The model {self.name} does not fit: {reason}. "
            "Choose another --model, or make one with `clearecho train`."
        )


@dataclass(frozen=True, kw_only=True)
class Model(AnyModel):
    info: ModelInfo
    layers: tuple[Layer, ...]

    @cached_property
    def forward(self) -> "ForwardProduct":
        # Imported here, so that a model can be read and described without starting numba.
        from clearecho.stream.denoising.forward import ForwardProduct

        return ForwardProduct(self.layers, self.info.activation)

    def sequence(self) -> "FrameSequence":
        """A fresh start, for frames that follow each other."""
        from clearecho.stream.denoising.sequence import FrameSequence

        return FrameSequence(self)

    def denoise(self, images: ArrayLike) -> Floats:
        given = self.checked(images)
        if given.ndim == 2:
            self._frames.reset()
            return self._frames.step(given)
        out, stack = np.empty_like(given), (-1, *self.info.input.shape)
        self._batches(given.reshape(stack), out.reshape(stack))
        return out

    @cached_property
    def _frames(self) -> "FrameSequence":
        return self.sequence()

    @cached_property
    def _batches(self) -> "Batches":
        from clearecho.stream.denoising.batches import Batches

        return Batches(self)

    def save(self, file: IO[bytes]) -> None:
        arrays: dict[str, Any] = {"info": np.frombuffer(msgspec.json.encode(self.info), np.uint8)}
        for index, layer in enumerate(self.layers):
            arrays |= {f"{field}_{index}": values for field, values in vars(layer).items()}
        np.savez(file, allow_pickle=False, **arrays)
