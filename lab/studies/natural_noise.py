"""Tang et al.'s experiments: each denoiser, trained on each model of one site's noise.

Models learn from the earlier idle time, and are all tested in the real noise of the later.
"""

import math
from typing import IO, NamedTuple

import numpy as np

from clearecho.lab.data.pairs import Pairs
from clearecho.lab.evaluation.classifier import classified
from clearecho.lab.evaluation.comparison import Controls
from clearecho.lab.evaluation.metrics import score
from clearecho.lab.noise.activities import TEST_SHARE, Activities, as_pictures
from clearecho.lab.noise.idle import Idle
from clearecho.lab.noise.likeness import Likeness, correlations, likeness
from clearecho.lab.noise.mixing import Mixer
from clearecho.lab.noise.models import NOISE_LABELS, noise_model
from clearecho.lab.noise.people import simulated_people
from clearecho.lab.noise.settings import NoiseName
from clearecho.lab.studies.trials import write_trial
from clearecho.lab.training.methods import train
from clearecho.lab.training.settings import REFINED, AnyMethod, TrainingSettings
from clearecho.stream.denoising.model import AnyModel
from clearecho.stream.messages import Floats

SNRS_DB = (-10, -5, 0, 5, 10, 15, 20, 25)
GRADES_DB = (-5, 10, 20)  # the paper's bad, mild and good
LOW_SNR_DB = SNRS_DB[0]
DEFAULT: AnyMethod = "unet"
NETWORKS: tuple[AnyMethod, ...] = ("dncnn", "unet", "cae", REFINED)
PAPER_NOISES: tuple[NoiseName, ...] = ("gan", "awgn", "mix", "real")
MATCHED: tuple[tuple[NoiseName, float, bool], ...] = (
    ("real", LOW_SNR_DB, False),
    ("gan", LOW_SNR_DB, False),
    *(("real", snr_db, True) for snr_db in (LOW_SNR_DB, *GRADES_DB[1:])),
)
UNSEEN_SHARE = 0.3
USUAL_PIXELS = 64 * 15  # larger pictures get fewer pairs
DENSE_EPOCHS = 4  # cost a little more than one of a convolutional network
PATCHES, SHOWN = 1000, 8


class Plan(NamedTuple):
    seeds: int
    gan_steps: int
    pairs: int  # for each denoiser to train on
    test_pairs: int  # at each SNR
    classifier_steps: int
    shares: tuple[float, ...]  # of the labelled examples, to train a classifier on
    networks: tuple[AnyMethod, ...] = NETWORKS


FULL = Plan(3, 1000, 12_000, 240, 150, (0.15, 0.3, 1 - TEST_SHARE))
QUICK = Plan(2, 400, 3_200, 90, 60, (0.2, 1 - TEST_SHARE))


class Denoiser(NamedTuple):
    method: str
    noise: NoiseName | None = None  # that it learned from
    trained_snr_db: float | None = None  # most of its pairs were near this, as `learn` draws them
    only: bool = False  # or all were at it, as in the paper


class Result(NamedTuple):
    denoiser: Denoiser
    snr_db: float
    activity: str | None  # None: all of them
    ssim: float
    nmse: float
    psnr_db: float


class Accuracy(NamedTuple):
    denoiser: Denoiser
    low_snr: bool  # else the examples are as they were recorded
    share: float
    examples: int  # that the classifier learned from
    accuracy: float


class Trial(NamedTuple):
    seed: int
    likenesses: dict[NoiseName, Likeness]
    results: list[Result]
    accuracies: list[Accuracy]
    examples_snr_db: float


def trial(file: IO[bytes], idle: Idle, plan: Plan, seed: int) -> None:
    site, rng = idle.site, np.random.default_rng(seed)
    known, unseen = idle.split(UNSEEN_SHARE)
    noises = {name: noise_model(name, known, plan.gan_steps, seed) for name in NOISE_LABELS}
    real = unseen.patches(PATCHES)
    drawn = {name: noise(PATCHES, rng) for name, noise in noises.items()}
    pictures: dict[str, Floats] = {}
    for name, patches in ({"unseen": unseen.patches(PATCHES, rng)} | drawn).items():
        pictures[f"noise/{name}"] = patches[: PATCHES // 10] - np.float32(idle.floor_db)
        pictures[f"correlations/{name}"] = correlations(real if name == "unseen" else patches)

    count = round(plan.pairs * min(USUAL_PIXELS / math.prod(site.view.shape), 1) ** 0.5)
    people = simulated_people(site, max(count // 25, 12), rng)
    activities = Activities.of(idle, rng)

    def lessons(noise: NoiseName, snr_db: float | None = None, only: bool = False) -> Pairs:
        same = np.random.default_rng([seed, 1])
        return Mixer(known, people, noises[noise]).lessons(count, snr_db, same, only)

    def trained(method: AnyMethod, pairs: Pairs) -> AnyModel:
        epochs = DENSE_EPOCHS if method == REFINED else 1
        settings = TrainingSettings(method=method, epochs=epochs, seed=seed)
        return train(pairs[32:], pairs[:32], settings, "the natural noise study").model

    models: dict[Denoiser, AnyModel] = {}
    for noise in noises:
        pairs = lessons(noise)
        for method in plan.networks if noise in PAPER_NOISES else [DEFAULT]:
            models[Denoiser(method, noise)] = trained(method, pairs)
        if noise == "real":
            controls = Controls(pairs[: count // 2], pairs[-count // 10 :])
    for noise, level_db, only in MATCHED:
        pairs = lessons(noise, level_db, only)
        models[Denoiser(DEFAULT, noise, level_db, only)] = trained(DEFAULT, pairs)

    strangers = simulated_people(site, max(plan.test_pairs // 2, 12), rng)
    tester, results = Mixer(unseen, strangers, unseen.patches), []
    for snr_db in SNRS_DB:
        test, labels = tester.pairs(np.full(plan.test_pairs, snr_db, np.float32), rng)
        outputs = {Denoiser(method): images for method, images in controls(test).items()}
        outputs |= {each: model.denoise(test.noisy) for each, model in models.items()}
        groups = {None: labels >= 0} | {
            strangers.activities[label]: labels == label
            for label in np.unique(labels)
            if snr_db in GRADES_DB
        }
        for denoiser, images in outputs.items():
            for activity, rows in groups.items():
                found = score(images[rows], test.clean[rows])
                results.append(Result(denoiser, snr_db, activity, *found))
        if snr_db == GRADES_DB[0]:
            pictures["example/clean"] = test.clean[:SHOWN]
            for each, images in outputs.items():
                if each.trained_snr_db is None:
                    pictures[f"example/{each.method}/{each.noise}"] = images[:SHOWN]

    judged = [Denoiser(DEFAULT, noise) for noise in ("real", "gan", "awgn")]
    judged += [Denoiser(method, "gan") for method in ("dncnn", "cae") if method in plan.networks]
    accuracies, test_rows = [], ~activities.first(1 - TEST_SHARE)
    for low in (True, False):
        levels_db = activities.levels_db(LOW_SNR_DB if low else math.inf, known, unseen, rng)
        matched = [each for each in models if low and each.trained_snr_db == LOW_SNR_DB]
        for denoiser in (Denoiser("none"), *judged, *matched):
            shown = as_pictures(levels_db, known, models.get(denoiser))
            if denoiser in (Denoiser("none"), (matched or judged)[0]):
                evenly = shown[test_rows][:: math.ceil(test_rows.sum() / SHOWN)]
                pictures[f"activities/{low}/{denoiser.method}"] = evenly
            for share in plan.shares:
                rows, steps = activities.first(share), plan.classifier_steps
                guesses = classified(
                    shown[rows], activities.labels[rows], shown[test_rows], steps, seed
                )
                right = float(np.mean(guesses == activities.labels[test_rows]))
                accuracies.append(Accuracy(denoiser, low, share, int(rows.sum()), right))

    likenesses = {name: likeness(patches, real) for name, patches in drawn.items()}
    write_trial(file, Trial(seed, likenesses, results, accuracies, activities.snr_db), pictures)
