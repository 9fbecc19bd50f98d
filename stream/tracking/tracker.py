"""Shares each frame's detections among the candidates, and decides which of them are people."""

import math

from clearecho.stream.messages import Image, Tracks
from clearecho.stream.tracking.candidate import BODY_M, DETECTED, MAX_SCORE, Candidate, Echo
from clearecho.stream.tracking.mirrors import Mirrors

GATE = 3.2**2  # in squared standard deviations
MISS_SCORE = math.log(1 - DETECTED)
CONFIRM_SCORE, CONFIRM_S, CONFIRM_HITS = 16.0, 0.3, 4
COAST_S = 4.0  # a person outlasts this long with no echo: a breath passes through the background
MERGE_S = 2.0  # two tracks that stay together this long are one person
LYING_M = 1.1  # how far from their middle the echoes of someone lying down reach
VIEW_M2 = 12.0
CLUTTER_S = 2.0
MAX_STEP_S = 2.0


class Tracker:
    def __init__(self) -> None:
        self._candidates: list[Candidate] = []
        self._run_id, self._last_s = "", 0.0
        self._strays = 0.0  # echoes in a frame that belong to nobody, as a running mean
        self._frames = self._last_id = 0
        self._mirrors = Mirrors()

    def process(self, frame: Image) -> Tracks:
        header, now_s = frame.header, frame.header.time_s
        step_s, blind = now_s - self._last_s, frame.learning or frame.detections is None
        if blind or header.run_id != self._run_id or not 0 <= step_s <= MAX_STEP_S:
            self._candidates, self._frames, step_s = [], 0, 0.0
        self._run_id, self._last_s = header.run_id, now_s
        if frame.detections is not None and not blind:
            rows = frame.detections.tolist()
            self._follow([Echo(x, y, z, level**2 + 1) for x, y, z, level in rows], step_s, now_s)
        confirmed = [one for one in self._candidates if one.id]
        people = tuple(one.track() for one in self._mirrors.real(confirmed, step_s))
        return Tracks(header=header, tracks=people, blind=blind)

    def _follow(self, echoes: list[Echo], step_s: float, now_s: float) -> None:
        for candidate in self._candidates:
            candidate.predict(step_s, now_s)
        people = [one for one in self._candidates if one.id]
        strays = self._share(people, echoes, step_s)
        strays = [echo for echo in strays if not any(one.near(echo) for one in people)]
        unsure = [one for one in self._candidates if not one.id]
        strays = self._share(unsure, strays, step_s)
        born: list[Candidate] = []
        for echo in sorted(strays, key=lambda echo: -echo.weight):
            if not any(one.near(echo) for one in born):
                born.append(Candidate(echo.x, echo.y, echo.z, echo, now_s, now_s))
        self._frames += 1
        self._strays += (len(born) - self._strays) * max(
            1 / self._frames, min(1, step_s / CLUTTER_S)
        )

        for one in people:
            if not any(other.id < one.id and one.near(other) for other in people):
                one.apart_s = now_s
        people = [one for one in people if one.score > 0 and now_s - one.apart_s < MERGE_S]
        unsure = [one for one in unsure if one.score > -3 and not any(map(one.near, people))]
        for one in unsure:
            proven = one.score >= CONFIRM_SCORE and one.hits >= CONFIRM_HITS
            # What turns up beside someone, and has not walked there, is their outstretched limb.
            reach_m = LYING_M if one.near(one.born) else BODY_M
            alone = not any(one.near(other, reach_m) for other in people)
            if proven and alone and now_s - one.born_s >= CONFIRM_S:
                one.id = self._last_id = self._last_id + 1
                one.apart_s = now_s
                people.append(one)
        self._candidates = people + [one for one in unsure if not one.id] + born

    def _share(self, candidates: list[Candidate], echoes: list[Echo], step_s: float) -> list[Echo]:
        """Give each echo to the nearest candidate that it may belong to. Returns the others."""
        shares: list[list[Echo]] = [[] for _ in candidates]
        strays = []
        table = (candidate.distances(echoes) for candidate in candidates)
        for echo, *distances in zip(echoes, *table, strict=True):
            nearest = min(distances, default=math.inf)
            if nearest < GATE:
                echo.weight *= math.exp(-nearest / 4)
                shares[distances.index(nearest)].append(echo)
            else:
                strays.append(echo)
        for candidate, share in zip(candidates, shares, strict=True):
            if share:
                candidate.update(share, self._last_s, (self._strays + 0.1) / VIEW_M2)
            elif candidate.id:
                # In a clean room a person may go unseen for a while. Amid clutter, a track that
                # waited would soon feed on it.
                clutter = min(1.0, self._strays) * MISS_SCORE
                candidate.score += min(clutter, -MAX_SCORE * step_s / COAST_S)
            else:
                candidate.score += MISS_SCORE
        return strays
