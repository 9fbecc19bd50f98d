"""Tells a person from their mirror image in a wall.

The image is farther and weaker, moves as the person does along the wall, and the opposite way
across it. Only that last shows it up: two people who walk abreast, or stand, are both kept.
"""

import cmath
import math
from dataclasses import dataclass
from itertools import permutations

from clearecho.stream.tracking.candidate import Candidate

FARTHER_M, WEAKER_DB = 0.5, 5.0
PROOF_M = 0.25  # of opposite travel
SLACK_M_PER_S = 0.45  # what the noise in two velocities explains
DISPROOF_M, FORGIVE_S = 0.3, 3.0  # of travel that no mirror explains, and how that fades
TURN_RAD, SETTLE_S = 0.3, 3.0  # a wall does not turn, as the line between two passers-by does


@dataclass(slots=True)
class _Evidence:
    bearing: complex = 0j  # a running mean of `turn`
    mirrored_m: float = 0.0
    unexplained_m: float = 0.0

    def weigh(self, person: Candidate, image: Candidate, step_s: float) -> None:
        # As complex numbers, turned so that the real axis runs across the wall between them.
        across = complex(image.x - person.x, image.z - person.z)
        turn = across.conjugate() / (abs(across) + 1e-9)
        ours, theirs = complex(person.vx, person.vz) * turn, complex(image.vx, image.vz) * turn
        mismatch = abs(theirs + ours.conjugate())
        self.bearing += (turn - self.bearing) * min(1.0, step_s / SETTLE_S)
        turned = abs(cmath.phase(turn * self.bearing.conjugate())) > TURN_RAD
        self.unexplained_m *= math.exp(-step_s / FORGIVE_S)
        self.unexplained_m += max(0.0, mismatch - SLACK_M_PER_S) * step_s
        if turned or self.unexplained_m > DISPROOF_M:
            self.mirrored_m = 0.0
        elif ours.real * theirs.real < 0:
            self.mirrored_m += max(0.0, min(abs(ours.real), abs(theirs.real)) - 0.2) * step_s


class Mirrors:
    def __init__(self) -> None:
        self._evidence: dict[tuple[int, int], _Evidence] = {}

    def real(self, tracks: list[Candidate], step_s: float) -> list[Candidate]:
        """Those of the confirmed tracks that are not another's image."""
        before, self._evidence, images = self._evidence, {}, set()
        for person, image in permutations(tracks, 2):
            farther = math.hypot(image.x, image.z) - math.hypot(person.x, person.z) > FARTHER_M
            evidence = before.get((person.id, image.id), _Evidence())
            weaker_db = 0 if evidence.mirrored_m > PROOF_M else WEAKER_DB  # echoes fade
            if not farther or image.level_db > person.level_db - weaker_db:
                continue
            self._evidence[person.id, image.id] = evidence
            evidence.weigh(person, image, step_s)
            if evidence.mirrored_m > PROOF_M:
                images.add(image.id)
        return [one for one in tracks if one.id not in images]
