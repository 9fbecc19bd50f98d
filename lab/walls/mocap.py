"""A BVH motion capture file as a body of the simulator's eleven ellipsoids."""

import re
import tempfile
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pybvh

from clearecho.hw.sim.body import RADII
from clearecho.lab.walls.people import Motion
from clearecho.lab.walls.pictures import SHORTEST_S
from clearecho.lab.walls.plan import Plan, Vector
from clearecho.stream.errors import UserError, log

MAX_BYTES = 256 << 20
RATES_HZ = (10, 1000)
LEG = 0.49  # from hip to ankle, as a share of the body's height
FLOOR_M = 0.1  # how near to 0 the lowest joint stays, in a file whose floor is there
POSE_JUMP = 3.0  # a first frame is a T-pose if it is this many times further off than any other
# Skeletons name a joint after itself or after the bone that it moves.
KNEE = re.compile(r"knee|shin|calf|tibia|low(er)?leg|(?<!up)(?<!upper)leg")
ELBOW = re.compile(r"elbow|forearm|radius|low(er)?arm")
HELPER = re.compile(r"twist|roll")
AXES = {
    sign + name: np.eye(3)[k] * int(sign + "1") for k, name in enumerate("xyz") for sign in "+-"
}


class Capture(NamedTuple):
    """What a BVH file does not say, or may say wrongly."""

    height_m: float = 1.75  # the skeleton is scaled to this, so the file's unit does not matter
    up: str | None = None  # one of `AXES`; else it is found from the motion
    rate_hz: float | None = None  # else the file's


def read_motion(path: Path, plan: Plan, capture: Capture) -> Motion:
    """The motion, centred on the plan's walk and heading along it."""
    skeleton, joints = _read(path)
    legs, arms = (_limbs(path, skeleton.nodes, name) for name in (KNEE, ELBOW))
    heads = [k for k, node in enumerate(skeleton.nodes) if "head" in node.name.lower()]
    if not heads:
        raise UserError(f"{path} has no joint named Head. Rename the one that is.")
    rate_hz = capture.rate_hz or 1 / skeleton.frame_time
    if not RATES_HZ[0] <= rate_hz <= RATES_HZ[1]:
        raise UserError(
            f"{path} has {rate_hz:g} frames a second, and Doppler needs {RATES_HZ[0]} to "
            f"{RATES_HZ[1]}. If the file is wrong, give the true rate as --motion-rate."
        )
    if (len(joints) - 2) / rate_hz < SHORTEST_S:
        raise UserError(f"{path} is shorter than one picture, {SHORTEST_S} s. Give a longer take.")
    steps = np.linalg.norm(np.diff(joints - joints[:, :1], axis=0), axis=2).mean(axis=1)
    t_pose = steps[0] > POSE_JUMP * steps[1:].max()
    joints = joints[int(t_pose) :]

    leg = np.linalg.norm(np.diff(joints[0, legs], axis=1), axis=2).sum() / 2
    if not leg > 0:
        raise UserError(f"{path} has legs of no length. Check their OFFSET lines.")
    unit_m = LEG * capture.height_m / leg
    joints = joints * unit_m
    up = capture.up or _up(path, joints, joints[:, heads[0]] - joints[:, legs[:, 2]].mean(axis=1))
    joints = _placed(joints, AXES[up], plan)
    kept = _in_the_open(path, joints, plan, rate_hz)
    log.info(
        "%s: %.1f of %.1f s at %.4g Hz, %.3g m a unit, up %s%s.",
        *(path.name, len(kept) / rate_hz, len(joints) / rate_hz, rate_hz, unit_m, up),
        ", first frame dropped as a T-pose" * bool(t_pose),
    )

    hips, shoulders = (kept[:, limbs[:, 0]].mean(axis=1) for limbs in (legs, arms))
    spine, head = shoulders - hips, kept[:, heads[0]] - shoulders
    head *= capture.height_m / np.linalg.norm(head, axis=1, keepdims=True).clip(1e-6)
    parts = [
        (hips + 0.2 * spine, hips + 1.15 * spine),
        (hips - 0.2 * spine, hips + 0.6 * spine),
        (shoulders + 0.04 * head, shoulders + 0.18 * head),
    ]
    for top, middle, end in (limb for side in zip(legs, arms, strict=True) for limb in side):
        parts += [(kept[:, top], kept[:, middle]), (kept[:, middle], kept[:, end])]
    starts_m, ends_m = np.moveaxis(np.array(parts), 0, 2)
    if not np.linalg.norm(ends_m - starts_m, axis=2).min() > 1e-4:
        raise UserError(f"{path} has a limb or a trunk of no length. Check its OFFSET lines.")
    return Motion(rate_hz, starts_m, ends_m, np.tile(RADII * capture.height_m, (len(kept), 1)))


def _read(path: Path) -> tuple[Any, Vector]:
    """The skeleton, and its nodes' positions (frames, nodes, 3)."""
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB. Cut it into takes.")
    # pybvh takes only a path that ends in ".bvh", and decodes it by the locale. Only the joints'
    # names may be other than ASCII, so nothing is lost with it.
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        plain = Path(folder, "take.bvh")
        plain.write_text(path.read_text("utf-8-sig", "replace"), "ascii", "replace")
        try:
            skeleton = pybvh.read_bvh_file(plain, world_up="+y")
            joints = np.array(skeleton.node_positions(), np.float64)
        except (ValueError, IndexError, RecursionError) as error:
            cause = str(error).replace(str(plain), path.name)[:300]
            raise UserError(
                f"{path} can't be read as BVH: {cause}. Export it again, with six channels on the "
                "root and three rotations on every other joint."
            ) from error
    if not np.abs(joints).max() < 1e12:
        raise UserError(f"{path} holds values that are not finite. Export it again.")
    return skeleton, joints


def _limbs(path: Path, nodes: list[Any], middle: re.Pattern[str]) -> Any:
    """(left and right, top, middle and end): the nodes of two limbs."""
    index = {id(node): k for k, node in enumerate(nodes)}

    def is_middle(node: Any) -> bool:
        name = re.sub(r"[^a-z]", "", node.name.lower())
        return bool(middle.search(name)) and not HELPER.search(name) and not node.is_end_site()

    limbs = []
    for node in nodes[1:]:
        if is_middle(node) and node.children and not is_middle(node.parent):
            top, end = node.parent, max(node.children, key=lambda c: np.linalg.norm(c.offset))
            while HELPER.search(top.name.lower()) and top.parent:
                top = top.parent
            while (HELPER.search(end.name.lower()) or is_middle(end)) and not end.is_end_site():
                if not end.children:
                    break
                end = end.children[0]
            limbs.append([index[id(each)] for each in (top, node, end)])
    if len(limbs) != 2:
        what, names = ("knees", "LeftLeg") if middle is KNEE else ("elbows", "LeftForeArm")
        raise UserError(
            f"{path} needs two {what} to be a whole body, and {len(limbs)} of its joints are named "
            f"like one. Give a full skeleton, or name them like {names}."
        )
    return np.array(limbs)


def _up(path: Path, joints_m: Vector, feet_to_head_m: Vector) -> str:
    """Of the ways that the body ever points: the one with a floor at 0, or else the only one."""
    reach_m = np.linalg.norm(feet_to_head_m, axis=1).max()
    ways = [name for name, axis in AXES.items() if (feet_to_head_m @ axis).max() > reach_m / 4]
    grounded = [w for w in ways if np.abs((joints_m @ AXES[w]).min(axis=1)).mean() < FLOOR_M]
    if len(choices := grounded or ways) != 1:
        raise UserError(f"In {path}, up may be {' or '.join(choices or AXES)}. Give it as --up.")
    return choices[0]


def _placed(joints_m: Vector, up: Vector, plan: Plan) -> Vector:
    side = np.roll(np.abs(up), -1)
    joints_m = joints_m @ np.transpose([side, up, np.cross(side, up)])
    floor = joints_m[..., 0] + 1j * joints_m[..., 2]  # as complex numbers, which turn by a product
    start = floor[0, 0]
    farthest = floor[np.abs(floor[:, 0] - start).argmax(), 0]
    floor -= (start + farthest) / 2
    floor *= complex(*plan.walk.direction) * np.exp(-1j * np.angle(farthest - start))
    floor += complex(*plan.walk.place(plan.walk.length_m / 2, 0))
    height_m = joints_m[..., 1] - np.median(joints_m[..., 1].min(axis=1))
    return np.stack((floor.real, height_m, floor.imag), axis=-1)


def _in_the_open(path: Path, joints_m: Vector, plan: Plan, rate_hz: float) -> Vector:
    """The longest stretch of frames in which the person is on the floor, and in no wall."""
    free = plan.is_open(joints_m[:, 0, 0], joints_m[:, 0, 2])
    starts, stops = np.flatnonzero(np.diff(free, prepend=False, append=False)).reshape(-1, 2).T
    if not len(starts) or ((stops - starts).max() - 1) / rate_hz < SHORTEST_S:
        raise UserError(
            f"{path} leaves the open floor within {SHORTEST_S} s. Give the plan's `walk` more room."
        )
    longest = (stops - starts).argmax()
    return joints_m[starts[longest] : stops[longest]]
