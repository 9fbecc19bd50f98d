"""From a site's idle time to a denoiser for that site."""

import math
from dataclasses import replace as with_fields
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from clearecho.lab.data.pairs import MAX_BYTES, Pairs
from clearecho.lab.noise.idle import SAMPLE, Idle
from clearecho.lab.noise.likeness import likeness
from clearecho.lab.noise.mixing import WIDE_SNR_DB, Mixer
from clearecho.lab.noise.models import NOISE_LABELS, noise_model
from clearecho.lab.noise.people import simulated_people
from clearecho.lab.noise.settings import LearningSettings
from clearecho.lab.training.methods import train
from clearecho.lab.training.settings import TrainingSettings
from clearecho.stream.denoising.convolutional import ConvolutionalModel
from clearecho.stream.denoising.model import AnyModel
from clearecho.stream.errors import UserError, log

HELD_SHARE = 0.15  # of the idle time, the last, for the final table
PAIRS, PAIR_PIXELS = 50_000, 50_000_000  # by default, unless they would have more pixels in all
PAIRS_A_CLIP, MAX_CLIPS = 25, 4000
TEST_SHARE = 0.02


class Learned(NamedTuple):
    model: AnyModel
    training: Pairs
    validation: Pairs
    test: Pairs  # other people, in real noise that training never saw


def learn(
    idle: Idle, settings: LearningSettings, training: TrainingSettings, data: str, checkpoints: Path
) -> Learned:
    site, rng = idle.site, np.random.default_rng(training.seed)
    pixels = math.prod(site.view.shape)
    count = settings.pairs or min(PAIRS, PAIR_PIXELS // pixels)
    if count > (most := MAX_BYTES // (8 * pixels)):
        raise UserError(f"So many pairs would not fit in memory. Give --examples {most} or fewer.")
    snr_db = _snr_db(idle, settings.snr_db)
    known, unseen = idle.split(HELD_SHARE)
    noise = noise_model(settings.noise, known, settings.gan_steps, training.seed, checkpoints)
    if settings.noise != "real":
        found = likeness(noise(SAMPLE // 4, rng), unseen.patches(SAMPLE // 4))
        log.info(
            "Against unseen noise, the %s is off by %.2f dB in level and %.3f in correlation.",
            *(NOISE_LABELS[settings.noise], found.histogram_db, found.correlation_error),
        )

    def lessons(mixed: Idle, count: int, testing: bool = False) -> Pairs:
        people = simulated_people(site, min(max(count // PAIRS_A_CLIP, 12), MAX_CLIPS), rng)
        mixer = Mixer(mixed, people, mixed.patches if testing else noise)
        return mixer.lessons(count, snr_db, rng, settings.snr_only and not testing)

    held = max(round(TEST_SHARE * count), 50)
    pairs, validation = lessons(known, count), lessons(known, held)
    log.info("Training on %d pairs of simulated people in %s.", count, NOISE_LABELS[settings.noise])
    story = f"simulated people in {NOISE_LABELS[settings.noise]} of {data}"
    model = train(pairs, validation, training, story, checkpoints).model
    if isinstance(model, ConvolutionalModel):
        model = with_fields(model, info=replace(model.info, picture=site.view.picture))
    return Learned(model, pairs, validation, lessons(unseen, held, testing=True))


def _snr_db(idle: Idle, given_db: float | None) -> float | None:
    if given_db is not None:
        return given_db
    if (found_db := idle.usual_snr_db()) is None:
        low_db, high_db = WIDE_SNR_DB[idle.site.view.kind]
        log.info("Nobody shows, so training spans SNRs from %g to %g dB.", low_db, high_db)
    else:
        log.info("People show at an SNR of about %.0f dB, so training centres on that.", found_db)
    return found_db
