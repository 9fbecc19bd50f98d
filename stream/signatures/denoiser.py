"""A model applied to signatures, picture by picture."""

import math

from msgspec.structs import replace

from clearecho.stream.denoising.loading import SIGNATURE_FOLDER, load_model, shipped_models
from clearecho.stream.denoising.model import AnyModel, ModelInput
from clearecho.stream.errors import UserError
from clearecho.stream.messages import Signature, SignatureAxes

TOLERANCE = 0.1  # of a picture's scales, against those that the model was trained on


class SignatureDenoiser:
    """A model knows one site's walls, so none is chosen unasked. One that misfits is an error."""

    def __init__(self, model: str | None) -> None:
        if model is None:
            raise UserError(
                "Denoising a signature needs a `model`: a file from `clearecho train`, or one of "
                f"the shipped ones, {' or '.join(shipped_models(SIGNATURE_FOLDER))}."
            )
        self._model = load_model(model)
        self._frames = self._model.sequence()

    def process(self, frame: Signature) -> Signature:
        if not frame.axes.column_s:
            return replace(frame, note="the frame rate is not known yet")
        check_fit(self._model, frame.image.shape, frame.axes)
        self._frames.reset()
        note = f"model {self._model.name}"
        return replace(frame, denoised=self._frames.step(frame.image), note=note)


def check_fit(model: AnyModel, shape: tuple[int, ...], axes: SignatureAxes) -> None:
    if reason := misfit(model.info.input, shape, axes):
        raise UserError(model.misfit_message(reason))


def misfit(made_for: ModelInput, shape: tuple[int, ...], axes: SignatureAxes) -> str | None:
    """An array does not give its carrier, which is then 0 and fits any."""
    if (reason := made_for.misfit(shape, None)) or made_for.signature is None:
        return reason
    if made_for.signature.kind != axes.kind:
        return f"it is for {made_for.signature.kind} signatures, not {axes.kind}"
    for name in ("column_s", "step", "carrier_hz"):
        ours, theirs = getattr(made_for.signature, name), getattr(axes, name)
        if ours and theirs and not math.isclose(ours, theirs, rel_tol=TOLERANCE):
            if name == "column_s":
                return f"it is for {1 / ours:.3g} columns a second, not {1 / theirs:.3g}"
            return f"it is for a `{name}` of {ours:.3g}, not {theirs:.3g}"
    return None
