"""One possible person: a constant-velocity Kalman filter, and a score.

The score is the log of how much better a person explains the detections than random clutter does.
"""

import math
from dataclasses import dataclass

from clearecho.stream.messages import Track

ACROSS_M, ACROSS_RAD, ALONG_M = 0.10, 0.03, 0.09  # how a body's echoes scatter about it
ACCELERATION = 1.0  # m²/s³
FIRST_SPEED_M_PER_S = 1.0
BODY_M = 0.5  # echoes this near to a person are that person's
DEPTH_M = 0.07  # from the surface that reflects to the middle of the body
DETECTED = 0.9  # the chance of that in a frame
MAX_SCORE = 30.0
SLOWING_S = 1.0  # someone unseen for this long is not taken to walk on


@dataclass(slots=True)
class Echo:
    x: float
    y: float
    z: float
    weight: float


@dataclass(slots=True)
class Candidate:
    x: float
    y: float
    z: float
    born: Echo
    born_s: float
    seen_s: float
    vx: float = 0.0
    vz: float = 0.0
    # One covariance of position and velocity serves both axes.
    pp: float = 0.15**2
    pv: float = 0.0
    vv: float = FIRST_SPEED_M_PER_S**2
    score: float = 0.0
    level_db: float = 0.0  # of its echoes over the noise, as a running mean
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

    def distances(self, echoes: list[Echo]) -> list[float]:
        """In squared standard deviations."""
        x, z, (along, across), found = self.x, self.z, self.variances(), []
        range_m = math.hypot(x, z) + 1e-9
        for echo in echoes:
            dx, dz = echo.x - x, echo.z - z
            along2 = ((dx * x + dz * z) / range_m) ** 2
            found.append(along2 / along + (dx * dx + dz * dz - along2) / across)
        return found

    def update(self, echoes: list[Echo], now_s: float, clutter_per_m2: float) -> None:
        x = y = z = weight = 0.0
        for echo in echoes:
            x, y, z = x + echo.x * echo.weight, y + echo.y * echo.weight, z + echo.z * echo.weight
            weight += echo.weight
        mean = Echo(x / weight, y / weight, z / weight, weight)
        variance = math.sqrt(math.prod(self.variances()))
        density = math.exp(-self.distances([mean])[0] / 2) / (math.tau * variance)
        self.score = min(self.score + math.log(DETECTED * density / clutter_per_m2), MAX_SCORE)
        to_position, to_velocity = self.pp / variance, self.pv / variance
        dx, dz = mean.x - self.x, mean.z - self.z
        self.x, self.z = self.x + to_position * dx, self.z + to_position * dz
        self.vx, self.vz = self.vx + to_velocity * dx, self.vz + to_velocity * dz
        self.y += to_position / 2 * (mean.y - self.y)
        self.vv -= to_velocity * self.pv
        self.pp, self.pv = self.pp * (1 - to_position), self.pv * (1 - to_position)
        self.level_db += (10 * math.log10(weight) - self.level_db) / min(self.hits, 10)
        self.seen_s, self.hits = now_s, self.hits + 1

    def near(self, other: "Echo | Candidate", within_m: float = BODY_M) -> bool:
        return math.hypot(other.x - self.x, other.z - self.z) < within_m

    def track(self) -> Track:
        deeper = 1 + DEPTH_M / max(math.hypot(self.x, self.z), DEPTH_M)
        position_m = self.x * deeper, self.y, self.z * deeper
        return Track(id=self.id, position_m=position_m, velocity_m_per_s=(self.vx, self.vz))
