"""The paper's simulation study (its sections III, IV and VI), and a harder one beside it.

Under the `paper` protocol one walk gives 8 clean pictures, and each is seen among 3 walls × 20
realisations × 10 draws of noise. A random 70% train and the rest test, so every test picture's
answer was met in training. Under `unseen`, the test has other people on other paths, among walls
whose cells were drawn anew and solved directly.
"""

from typing import IO, Literal, NamedTuple, get_args

import numpy as np

from clearecho.lab.data.pairs import Pairs
from clearecho.lab.evaluation.comparison import Controls
from clearecho.lab.evaluation.filters import FILTERS
from clearecho.lab.evaluation.metrics import score
from clearecho.lab.studies.frontal import mismatched
from clearecho.lab.studies.trials import write_trial
from clearecho.lab.training.methods import train
from clearecho.lab.training.settings import REFINED, Method, TrainingSettings
from clearecho.lab.walls.dataset import Recorded, Shoot, record, record_walks, walk_pairs
from clearecho.lab.walls.fields import Field, RandomWalls
from clearecho.lab.walls.people import plain_walk
from clearecho.lab.walls.pictures import Radar
from clearecho.stream.messages import Floats, SignatureKind

CARRIERS_HZ = (2.4e9, 5e9, 10e9)
WALLS_S_PER_M = (0.05, 100.0, 1e5)
PICTURES, REALISATIONS = 8, 20
TRAINING_SHARE, VALIDATION_SHARE = 0.7, 0.1  # the second is part of the first
SWEEP_SNR_DB, SWEEP_MISMATCH_PERCENT = -10, 20  # where one is held while the other is swept
UNSEEN_SNR_DB = 10
TUNING_PICTURES = 240  # on which a filter's strength is chosen
ROUNDS = 20  # of alternation, at most
SHOWN_WALL = 1  # in examples


class Plan(NamedTuple):
    carriers_hz: tuple[float, ...]
    snrs_db: tuple[int, ...]
    mismatches_percent: tuple[int, ...]
    table_snrs_db: tuple[int, ...]  # of Table II, whose own SNR the paper does not state
    unseen_carriers_hz: tuple[float, ...]
    repeats: int  # draws of noise on each realisation
    walks: int  # to train on under `unseen`; a tenth as many validate, and a sixth as many test


FULL = Plan(
    carriers_hz=CARRIERS_HZ,
    snrs_db=(-15, -10, -5, 0, 5, 10, 20),
    mismatches_percent=(0, 20, 40, 50, 60),
    table_snrs_db=(-10, 0, 10, 20),
    unseen_carriers_hz=CARRIERS_HZ,
    repeats=10,
    walks=300,
)
QUICK = Plan(
    carriers_hz=CARRIERS_HZ[:2],  # the fields at 10 GHz take six times as long as these two
    snrs_db=(-15, -10, 20),
    mismatches_percent=(0, 20, 50),
    table_snrs_db=(0, 10),
    unseen_carriers_hz=CARRIERS_HZ[:1],
    repeats=3,
    walks=120,
)


class Condition(NamedTuple):
    protocol: Literal["paper", "unseen"]
    signature: SignatureKind
    carrier_hz: float
    snr_db: int
    mismatch_percent: int = 0

    @property
    def radar(self) -> Radar:
        return Radar(self.signature, self.carrier_hz)


class Result(NamedTuple):
    method: str
    wall_s_per_m: float | None  # None for the three walls together
    ssim: float
    nmse: float
    psnr_db: float
    history: list[float]  # of training, as `train` gives it


def conditions(plan: Plan) -> list[Condition]:
    """The slowest first, so that workers finish together."""
    points = [(snr_db, SWEEP_MISMATCH_PERCENT) for snr_db in plan.snrs_db]
    points += [(SWEEP_SNR_DB, percent) for percent in plan.mismatches_percent]
    kinds = get_args(SignatureKind)
    found = [
        *(
            Condition("unseen", k, hz, UNSEEN_SNR_DB)
            for k in kinds
            for hz in plan.unseen_carriers_hz
        ),
        *(Condition("paper", k, hz, *p) for k in kinds for hz in plan.carriers_hz for p in points),
        *(
            Condition("paper", "doppler", plan.carriers_hz[0], snr_db)
            for snr_db in plan.table_snrs_db
        ),
    ]
    return list(dict.fromkeys(found))


class Split(NamedTuple):
    training: Pairs
    validation: Pairs
    tuning: Recorded  # with true labels, whatever the mismatch: the filters get their best chance
    test: Recorded
    wall: np.typing.NDArray[np.int64]  # of each test picture
    shown: np.typing.NDArray[np.int64]  # the test pictures that make an example


def _paper_split(shoot: Shoot, condition: Condition, plan: Plan) -> Split:
    shoot = shoot._replace(realisations=REALISATIONS, repeats=plan.repeats)
    whole, rng = record(shoot, plain_walk(shoot.walls[0].problem.plan), 0), np.random.default_rng(0)
    count = len(whole.clean)
    known, test = np.split(rng.permutation(count), [round(TRAINING_SHARE * count)])
    # The validation pairs are mismatched too: whoever has such labels has no better ones.
    pairs = mismatched(whole.at(known).pairs(shoot.radar), condition.mismatch_percent / 100, rng)
    held, wall = round(VALIDATION_SHARE * count), test * len(shoot.walls) // count
    shown = [np.argmax((wall == SHOWN_WALL) & (test % PICTURES == k)) for k in range(PICTURES)]
    tuning = whole.at(known[:TUNING_PICTURES])
    return Split(pairs[held:], pairs[:held], tuning, whole.at(test), wall, np.array(shown))


def _unseen_split(shoot: Shoot, fresh: tuple[Field, ...], plan: Plan) -> Split:
    trained, validated, tested = np.cumsum([plan.walks // part for part in (1, 10, 6)]).tolist()
    validation = Recorded.joined(record_walks(shoot, trained, validated))
    test = Recorded.joined(record_walks(shoot._replace(walls=fresh), validated, tested))
    return Split(
        walk_pairs(shoot, 0, trained),
        validation.pairs(shoot.radar),
        validation.at(slice(TUNING_PICTURES)),
        test,
        np.arange(len(test.clean)) // PICTURES % len(fresh),
        SHOWN_WALL * PICTURES + np.arange(PICTURES),
    )


def _filtered(radar: Radar, split: Split) -> dict[str, Floats]:
    """Each filter at the strength with the least error."""
    outputs = {}
    for name, (filtered, strengths) in FILTERS.items():
        tried = filtered(split.tuning.samples, strengths)
        errors = [np.linalg.norm(radar.images(samples) - split.tuning.clean) for samples in tried]
        (best,) = filtered(split.test.samples, [strengths[np.argmin(errors)]])
        outputs[name] = radar.images(best)
    return outputs


def trial(
    file: IO[bytes],
    condition: Condition,
    plan: Plan,
    walls: tuple[RandomWalls, ...],
    fresh: tuple[Field, ...],
) -> None:
    """Train every method once, on the three walls together, and score it on each."""
    radar, unseen = condition.radar, condition.protocol == "unseen"
    shoot = Shoot(radar, walls, 1, (condition.snr_db, condition.snr_db))
    split = _unseen_split(shoot, fresh, plan) if unseen else _paper_split(shoot, condition, plan)
    test = split.test.pairs(radar)
    outputs = Controls(split.training, split.validation)(test) | _filtered(radar, split)
    histories = {}
    for method in get_args(Method):
        nodes = (256, 128, 64) if unseen else (128, 64, 32)
        settings = TrainingSettings(
            method=method,
            hidden=nodes if "stacked" in method else nodes[:1],
            epochs=8 if method == REFINED else ROUNDS,
        )
        model, histories[method] = train(split.training, split.validation, settings, "the study")
        outputs[method] = model.denoise(test.noisy)
    parts = {None: split.wall >= 0} | {s: split.wall == k for k, s in enumerate(WALLS_S_PER_M)}
    results = [
        Result(method, wall, *score(images[part], test.clean[part]), histories.get(method, []))
        for method, images in outputs.items()
        for wall, part in parts.items()
    ]
    pictures = {"clean": test.clean} | outputs
    write_trial(file, results, {name: images[split.shown] for name, images in pictures.items()})
