"""A denoiser that follows the operator's choice of model."""

from msgspec.structs import replace

from clearecho.stream.denoising.denoiser import Denoiser
from clearecho.stream.errors import UserError, log
from clearecho.stream.messages import Denoised, Image


class SwappingDenoiser:
    """A chosen model that is missing or does not fit stops nothing: the frames' note says so."""

    def __init__(self, model: str | None = None) -> None:
        self._denoiser = self._first = Denoiser(model)
        self._chosen: str | None = None
        self._refusal = ""

    def process(self, frame: Image) -> Denoised:
        chosen = frame.header.controls.model
        if chosen != self._chosen:
            self._chosen, self._denoiser, self._refusal = chosen, self._first, ""
            try:
                if chosen:
                    denoiser = Denoiser(chosen)
                    denoised, self._denoiser = denoiser.process(frame), denoiser
                    return denoised
            except (UserError, OSError) as error:
                log.warning("%s", error)
                self._refusal = str(error)
        denoised = self._denoiser.process(frame)
        if self._refusal:
            return replace(denoised, note=f"{denoised.note}. {self._refusal}"[:1024])
        return denoised
