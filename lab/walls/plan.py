"""A floor plan: walls, the radar and where people walk. Its file is TOML."""

import tomllib
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from clearecho.stream.errors import UserError

MAX_BYTES, MAX_WALLS = 1 << 20, 1000
SHIPPED = {path.stem: path for path in sorted(Path(__file__).with_name("plans").glob("*.toml"))}

_Metres = Annotated[float, Meta(ge=-1e4, le=1e4)]
_Permittivity = Annotated[float, Meta(ge=1, le=100)]
_Conductivity = Annotated[float, Meta(ge=0, le=1e8)]
Place = tuple[_Metres, _Metres]  # x and z
Vector = NDArray[np.float64]


class _Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Box(_Table, frozen=True, kw_only=True):
    x_m: tuple[_Metres, _Metres]
    z_m: tuple[_Metres, _Metres]

    def __post_init__(self) -> None:
        if self.x_m[0] >= self.x_m[1] or self.z_m[0] >= self.z_m[1]:
            raise ValueError("`x_m` and `z_m` must each run from a lower to a higher value")

    def holds(self, x_m: Vector | float, z_m: Vector | float) -> NDArray[np.bool_]:
        (left, right), (near, far) = self.x_m, self.z_m
        return np.asarray((left <= x_m) & (x_m <= right) & (near <= z_m) & (z_m <= far))


class Material(_Table, frozen=True, kw_only=True):
    """Each cell draws its own two values, from normal distributions about these."""

    permittivity: _Permittivity = 4.0
    conductivity_s_per_m: _Conductivity = 0.05
    spread: Annotated[float, Meta(ge=0, le=0.5)] = 0.3  # their deviation, over their mean


class Segment(_Table, frozen=True, kw_only=True):
    from_m: Place
    to_m: Place

    def __post_init__(self) -> None:
        if self.from_m == self.to_m:
            raise ValueError("`from_m` and `to_m` must differ")

    @property
    def length_m(self) -> float:
        return float(np.linalg.norm(np.subtract(self.to_m, self.from_m)))

    @property
    def direction(self) -> Vector:
        return np.asarray(np.subtract(self.to_m, self.from_m) / self.length_m, np.float64)

    def place(self, along_m: float, aside_m: float) -> tuple[float, float]:
        dx, dz = self.direction
        x_m, z_m = self.from_m
        return float(x_m + along_m * dx + aside_m * dz), float(z_m + along_m * dz - aside_m * dx)


class Wall(Segment, frozen=True, kw_only=True):
    """The segment is its centre line. It reaches half its thickness past each end, for corners."""

    thickness_m: Annotated[float, Meta(gt=0, le=100)] = 0.2
    material: Material | None = None  # else the plan's

    def holds(self, x_m: Vector | float, z_m: Vector | float) -> NDArray[np.bool_]:
        (dx, dz), half_m = self.direction, self.thickness_m / 2
        x_m, z_m = x_m - self.from_m[0], z_m - self.from_m[1]
        along_m, aside_m = x_m * dx + z_m * dz, x_m * dz - z_m * dx
        beside = (-half_m <= along_m) & (along_m < self.length_m + half_m)
        return np.asarray(beside & (-half_m <= aside_m) & (aside_m < half_m))


class Antenna(_Table, frozen=True, kw_only=True):
    at_m: Place
    height_m: Annotated[float, Meta(ge=0, le=100)] = 1.1


class Plan(_Table, frozen=True, kw_only=True):
    floor: Box  # what leaves it never returns
    radar: Antenna
    walk: Segment
    material: Material = Material()
    walls: Annotated[tuple[Wall, ...], Meta(max_length=MAX_WALLS)] = ()

    def __post_init__(self) -> None:
        if not self.is_open(*self.radar.at_m):
            raise ValueError("`radar.at_m` must be on the floor, and not in a wall")
        if not self.is_open(*np.linspace(self.walk.from_m, self.walk.to_m, 1000).T).all():
            raise ValueError("`walk` must stay on the floor, and cross no wall")
        for number, wall in enumerate(self.walls, start=1):
            if not self.floor.holds(*np.linspace(wall.from_m, wall.to_m, 1000).T).any():
                raise ValueError(f"wall {number} is not on the floor")

    def is_open(self, x_m: Vector | float, z_m: Vector | float) -> NDArray[np.bool_]:
        free = self.floor.holds(x_m, z_m)
        for wall in self.walls:
            free = free & ~wall.holds(x_m, z_m)
        return free

    def with_conductivity(self, s_per_m: float) -> "Plan":
        """The plan with that conductivity in every wall that has no material of its own."""
        material = msgspec.structs.replace(self.material, conductivity_s_per_m=s_per_m)
        return msgspec.structs.replace(self, material=material)


def read_plan(source: str | Path) -> Plan:
    """A plan file, or a shipped plan by its name."""
    path = Path(source) if Path(source).is_file() else SHIPPED.get(str(source))
    if path is None:
        raise UserError(
            f"There is no plan {source}. Give a .toml file, or a shipped one: {', '.join(SHIPPED)}."
        )
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over the limit of 1 MiB for a plan.")
    try:
        return msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")), Plan)
    except msgspec.ValidationError as error:
        raise UserError(f"{path}: {error}. docs/walls.md describes a plan.") from error
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not TOML in UTF-8: {error}.") from error
