"""Follows people on the floor plane, from the imager's detections.

Each candidate has a constant-velocity Kalman filter and a score: the log of how much better a
person explains its detections than random clutter does. It counts as a person once that is high.
"""

import math
from dataclasses import dataclass

from clearecho.stream.messages import Image, Track, Tracks

ACROSS_M, ACROSS_RAD, ALONG_M = 0.10, 0.03, 0.09  # how a body's echoes scatter about it
ACCELERATION = 1.0  # m²/s³
FIRST_SPEED_M_PER_S = 1.0
GATE = 3.2**2  # in squared standard deviations
BODY_M = 0.5  # echoes this near to a person are that person's
DEPTH_M = 0.07  # from the surface that reflects to the middle of the body
DETECTED = 0.9  # the chance of that in a frame
MISS_SCORE, MAX_SCORE = math.log(1 - DETECTED), 30.0
MERGE_S = 2.0  # two tracks that stay together this long are one person
VIEW_M2 = 12.0
CONFIRM_SCORE, CONFIRM_S, CONFIRM_HITS = 16.0, 0.3, 4
COAST_S = 4.0  # a person outlasts this long with no echo: a breath passes through the background
SLOWING_S = 1.0  # but is not taken to walk on
CLUTTER_S = 2.0
MAX_STEP_S = 2.0


@dataclass(slots=True)
class _Echo:
    x: float
    y: float
    z: float
    weight: float


@dataclass(slots=True)
class _Candidate:
    x: float
    y: float
    z: float
    born_s: float
    seen_s: float
    vx: float = 0.0
    vz: float = 0.0
    # One covariance of position and velocity serves both axes.
    pp: float = 0.15**2
    pv: float = 0.0
    vv: float = FIRST_SPEED_M_PER_S**2
    score: float = 0.0
    hits: int = 1
    apart_s: float = 0.0  # when it was last clear of every older track
    id: int = 0  # 0 until confirmed

    def predict(self, step_s: float, now_s: float) -> None:
        if now_s - self.seen_s > SLOWING_S:
            slower = math.exp(-step_s / SLOWING_S)
            self.vx, self.vz = self.vx * slower, self.vz * slower
        self.x, self.z = self.x + self.vx * step_s, self.z + self.vz * step_s
        noise = ACCELERATION * step_s
        self.pp += step_s * (2 * self.pv + step_s * (self.vv + noise / 3))
        self.pv += step_s * (self.vv + noise / 2)
        self.vv += noise
        if self.pp > BODY_M**2:  # a wider search would only find somebody else
            shrink = BODY_M**2 / self.pp
            self.pp, self.pv, self.vv = self.pp * shrink, self.pv * shrink, self.vv * shrink

    def variances(self) -> tuple[float, float]:
        """Of an echo's offset, along the line of sight and across it."""
        across = ACROSS_M**2 + ACROSS_RAD**2 * (self.x**2 + self.z**2)
        return self.pp + ALONG_M**2, self.pp + across

    def distance(self, echo: _Echo) -> float:
        """In squared standard deviations."""
        dx, dz, range_m = echo.x - self.x, echo.z - self.z, math.hypot(self.x, self.z) + 1e-9
        along2 = ((dx * self.x + dz * self.z) / range_m) ** 2
        along, across = self.variances()
        return along2 / along + (dx * dx + dz * dz - along2) / across

    def update(self, echoes: list[_Echo], now_s: float, clutter_per_m2: float) -> None:
        weight = sum(echo.weight for echo in echoes)
        mean = _Echo(
            sum(echo.x * echo.weight for echo in echoes) / weight,
            sum(echo.y * echo.weight for echo in echoes) / weight,
            sum(echo.z * echo.weight for echo in echoes) / weight,
            weight,
        )
        variance = math.sqrt(math.prod(self.variances()))
        density = math.exp(-self.distance(mean) / 2) / (math.tau * variance)
        self.score = min(self.score + math.log(DETECTED * density / clutter_per_m2), MAX_SCORE)
        to_position, to_velocity = self.pp / variance, self.pv / variance
        dx, dz = mean.x - self.x, mean.z - self.z
        self.x, self.z = self.x + to_position * dx, self.z + to_position * dz
        self.vx, self.vz = self.vx + to_velocity * dx, self.vz + to_velocity * dz
        self.y += to_position / 2 * (mean.y - self.y)
        self.vv -= to_velocity * self.pv
        self.pp, self.pv = self.pp * (1 - to_position), self.pv * (1 - to_position)
        self.seen_s, self.hits = now_s, self.hits + 1

    def near(self, other: "_Echo | _Candidate") -> bool:
        return math.hypot(other.x - self.x, other.z - self.z) < BODY_M

    def track(self) -> Track:
        deeper = 1 + DEPTH_M / max(math.hypot(self.x, self.z), DEPTH_M)
        position_m = self.x * deeper, self.y, self.z * deeper
        return Track(id=self.id, position_m=position_m, velocity_m_per_s=(self.vx, self.vz))


class Tracker:
    def __init__(self) -> None:
        self._candidates: list[_Candidate] = []
        self._run_id, self._last_s = "", 0.0
        self._strays = 0.0  # echoes in a frame that belong to nobody, as a running mean
        self._frames = self._last_id = 0

    def process(self, frame: Image) -> Tracks:
        header, now_s = frame.header, frame.header.time_s
        step_s, blind = now_s - self._last_s, frame.learning or frame.detections is None
        if blind or header.run_id != self._run_id or not 0 <= step_s <= MAX_STEP_S:
            self._candidates, self._frames, step_s = [], 0, 0.0
        self._run_id, self._last_s = header.run_id, now_s
        if frame.detections is not None and not blind:
            rows = frame.detections.tolist()
            self._follow([_Echo(x, y, z, level**2 + 1) for x, y, z, level in rows], step_s, now_s)
        people = tuple(one.track() for one in self._candidates if one.id)
        return Tracks(header=header, tracks=people, blind=blind)

    def _follow(self, echoes: list[_Echo], step_s: float, now_s: float) -> None:
        for candidate in self._candidates:
            candidate.predict(step_s, now_s)
        people = [one for one in self._candidates if one.id]
        strays = self._share(people, echoes, step_s)
        strays = [echo for echo in strays if not any(one.near(echo) for one in people)]
        unsure = [one for one in self._candidates if not one.id]
        strays = self._share(unsure, strays, step_s)
        born: list[_Candidate] = []
        for echo in sorted(strays, key=lambda echo: -echo.weight):
            if not any(one.near(echo) for one in born):
                born.append(_Candidate(echo.x, echo.y, echo.z, now_s, now_s))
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
            if proven and now_s - one.born_s >= CONFIRM_S and not any(map(one.near, people)):
                one.id = self._last_id = self._last_id + 1
                one.apart_s = now_s
                people.append(one)
        self._candidates = people + [one for one in unsure if not one.id] + born

    def _share(
        self, candidates: list[_Candidate], echoes: list[_Echo], step_s: float
    ) -> list[_Echo]:
        """Give each echo to the nearest candidate that it may belong to. Returns the others."""
        shares: list[list[_Echo]] = [[] for _ in candidates]
        strays = []
        for echo in echoes:
            distances = [candidate.distance(echo) for candidate in candidates]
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
