"""The denoising algorithm that live runs, replays and `clearecho process` share."""

from clearecho.stream.denoising.loading import load_model, shipped_models
from clearecho.stream.denoising.model import AnyModel, Frames
from clearecho.stream.errors import UserError, log
from clearecho.stream.messages import IMAGE_SIDE, Aperture, Denoised, Header, Image

_SHAPE = (IMAGE_SIDE, IMAGE_SIDE)
MAX_STEP_S = 0.5  # after a longer pause the past says nothing about the present


class Denoiser:
    """Applies the named model, or else the shipped one that fits the images.

    A named model that does not fit is an error. If no shipped model fits, images pass through
    with a note that says so. History starts afresh with each run, and after any gap.
    """

    def __init__(self, model: str | None = None) -> None:
        self._named = model is not None
        sources = shipped_models() if model is None else [model]
        self._candidates = [load_model(source) for source in sources]
        for candidate in self._candidates:
            if axes := candidate.info.input.signature:
                raise UserError(
                    f"The model {candidate.name} does not fit: it is for {axes.kind} signatures. "
                    f"Give it to `clearecho signature {axes.kind}`, or to a denoiser of that topic."
                )
            if reason := candidate.info.input.misfit(_SHAPE, None):
                raise UserError(candidate.misfit_message(reason))
            candidate.denoise([[0] * IMAGE_SIDE] * IMAGE_SIDE)  # so that no frame waits for set-up
        self._aperture: Aperture | None = None
        self._sequence: Frames | None = None
        self._last: Header | None = None
        self._note = "no images to denoise"

    def process(self, frame: Image) -> Denoised:
        if frame.aperture != self._aperture:
            model, self._note = self._choose(frame.aperture)
            self._sequence = model.sequence() if model else None
            self._aperture = frame.aperture
        header, last, denoised = frame.header, self._last, None
        self._last = header
        if self._sequence and frame.image is not None:
            if last is None or not follows(header, last):
                self._sequence.reset()
            denoised = self._sequence.step(
                frame.image, frame.peak_range_m, frame.scale, header.time_s
            )
        return Denoised(
            header=header,
            first_range_m=frame.first_range_m,
            range_step_m=frame.range_step_m,
            range_profile=frame.range_profile,
            learning=frame.learning,
            aperture=frame.aperture,
            scale=frame.scale,
            image=frame.image,
            peak_range_m=frame.peak_range_m,
            denoised=denoised,
            note=self._note,
        )

    def _choose(self, aperture: Aperture | None) -> tuple[AnyModel | None, str]:
        if aperture is None:
            return None, "no images to denoise"
        for model in self._candidates:
            reason = model.info.input.misfit(_SHAPE, aperture)
            if reason is None:
                if model.info.input.aperture is None:
                    log.info(
                        "The model %s names no array, so only its size was checked.", model.name
                    )
                return model, f"model {model.name}"
            if self._named:
                raise UserError(model.misfit_message(reason))
        note = f"no shipped model fits images from {aperture}"
        log.warning("Not denoising: %s. Make one with `clearecho train`, and give --model.", note)
        return None, note


def follows(header: Header, last: Header) -> bool:
    """Whether a frame comes straight after another, with no gap and no seek."""
    return (
        header.sequence == last.sequence + 1
        and header.run_id == last.run_id
        and 0 <= header.time_s - last.time_s <= MAX_STEP_S
    )
