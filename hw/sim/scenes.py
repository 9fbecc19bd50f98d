"""What is in the room, and the named scenes."""

import math
from typing import NamedTuple

from clearecho.hw.sim.motion import Routine, Stay, Walk


class Body(NamedTuple):
    height_m: float = 1.75
    girth: float = 1.0  # relative to an average build
    breath_m: float = 0.004  # how far the chest moves either way
    breath_hz: float = 0.25


class Person(NamedTuple):
    routine: Routine
    body: Body = Body()
    arrives_s: float = 1.0  # by default, just after the background has been learned


class Wall(NamedTuple):
    """A wall that mirrors every person. The ghost is `loss_db` weaker than the person."""

    distance_m: float
    bearing_rad: float = 0.0  # of its nearest point: 0 is straight ahead, π/2 is to +x
    loss_db: float = 9.0


class Scene(NamedTuple):
    people: tuple[Person, ...] = ()
    walls: tuple[Wall, ...] = ()
    furniture: int = 12  # static scatterers, placed by the seed
    clutter_db: float | None = None  # the people's echo power over that of random ghosts
    noise_rms: float = 1.3e-4  # in a trace, as measured on real units
    drift: float = 1.0  # 1 wanders by 1% and 2°, as real units do
    sensor_height_m: float = 1.1
    jitter: float = 0.0  # 1 also shakes all pairs by that much, anew in every frame


_DOOR = (1.6, 1.6)
_CORNER = (Wall(3.1, 0.35), Wall(1.9, -1.2, loss_db=11.0))
_TOUR = Routine(
    _DOOR,
    [
        Walk((-0.7, 1.8)),
        Stay("wave", 2.5),
        Walk((0.5, 2.5)),
        Stay("sit", 3.0),
        Walk((0.0, 1.4)),
        Stay("stand", 3.0),
        Walk(_DOOR),
    ],
)
_SHUFFLE = Routine((-0.3, 2.0), [Walk((0.3, 2.0), 0.1), Walk((-0.3, 2.0), 0.1)])
_ACROSS = Routine((-1.2, 2.0), [Walk((1.2, 2.2), 0.6), Walk((-1.2, 2.0), 0.6)])
_BACK_ACROSS = Routine((1.3, 2.5), [Walk((-1.3, 2.3), 0.5), Walk((1.3, 2.5), 0.5)])
_STAND = Routine(_DOOR, [Walk((0.4, 2.0)), Stay("stand", 1.0)])
_LIE = Routine(_DOOR, [Walk((0.0, 2.4)), Stay("lie", 1.0, heading_rad=math.pi / 2)])
_LEAVE = Routine((-0.5, 1.8), [Stay("stand", 5.0), Walk((2.5, -0.5))])

SCENES = {
    "tour": Scene((Person(_TOUR),), _CORNER, clutter_db=0.0),
    "quiet": Scene((Person(_TOUR),)),
    "paper": Scene((Person(_SHUFFLE),), clutter_db=0.0),
    "two": Scene((Person(_ACROSS), Person(_BACK_ACROSS, Body(1.62, 1.1))), clutter_db=0.0),
    "still": Scene((Person(_STAND),)),
    "lying": Scene((Person(_LIE),)),
    "leaving": Scene((Person(_LEAVE, arrives_s=0.0),)),
    "empty": Scene(),
}
