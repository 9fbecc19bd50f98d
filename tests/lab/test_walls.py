"""Plans, cached fields, people, equation 24, and `clearecho walls`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from scipy.constants import c

from clearecho.lab.data.pairs import read_pairs
from clearecho.lab.executor import Executor
from clearecho.lab.walls import fields, people
from clearecho.lab.walls.echoes import Echoes
from clearecho.lab.walls.mocap import Capture, read_motion
from clearecho.lab.walls.plan import SHIPPED, read_plan
from clearecho.lab.walls.solver import Problem, check
from clearecho.lab.walls.sources import Pulse, Sinusoid
from clearecho.stream.errors import UserError
from support import clearecho, refused, shared

SMALL = """
walls = [{ from_m = [-1, 0.3], to_m = [1, 0.3], thickness_m = 0.1 }]
floor = { x_m = [-0.8, 0.8], z_m = [-0.1, 1.7] }
radar = { at_m = [0, 0] }
walk = { from_m = [-0.3, 1.1], to_m = [0.3, 0.9] }
"""
CORRIDOR = read_plan("t-corridor")


@pytest.fixture
def small(tmp_path):
    (path := tmp_path / "small.toml").write_text(SMALL)
    return path


def bvh(path, unit_m=0.01, up="y", t_pose=False, frames=60, frame_time=1 / 30):
    """A stick figure, 1.75 m tall, that glides along x at 1 m/s."""

    def place(x, y):
        return " ".join(str(v / unit_m) for v in ((x, y, 0) if up == "y" else (x, 0, y)))

    def chain(*joints):
        text = f"End Site\n{{\nOFFSET {place(0.05, 0)}\n}}\n"
        for name, x, y in reversed(joints):
            channels = "CHANNELS 3 Zrotation Yrotation Xrotation"
            text = f"JOINT {name}\n{{\nOFFSET {place(x, y)}\n{channels}\n{text}}}\n"
        return text

    body = chain(("Neck", 0, 0.55), ("Head", 0, 0.1))
    for side, x in (("Left", 0.1), ("Right", -0.1)):
        leg = ("UpLeg", x, 0), ("Leg", 0, -0.43), ("Foot", 0, -0.4275)
        arm = ("Arm", 2 * x, 0.5), ("ForeArm", 0, -0.3), ("Hand", 0, -0.3)
        body += "".join(chain(*((side + n, *at) for n, *at in limb)) for limb in (leg, arm))
    rows = [f"{place(k / 30, 0.8575)} {f'{np.sin(k / 3):.3f} ' * 45}" for k in range(frames)]
    rows = [f"0 0 0 {'40 ' * 45}"] * t_pose + rows
    path.write_text(
        "HIERARCHY\nROOT Hips\n{\nOFFSET 0 0 0\n"
        f"CHANNELS 6 Xposition Yposition Zposition Zrotation Yrotation Xrotation\n{body}}}\n"
        f"MOTION\nFrames: {len(rows)}\nFrame Time: {frame_time}\n" + "\n".join(rows) + "\n"
    )
    return path


@pytest.mark.parametrize("name", SHIPPED)
@pytest.mark.parametrize("carrier_hz", [2.4e9, 5e9, 10e9])
def test_shipped_plans_fit_in_a_gigabyte(name, carrier_hz):
    plan = read_plan(name)
    problem = Problem(plan=plan, source=Pulse(carrier_hz=carrier_hz), patch=people.patch(plan))
    assert check(problem).memory_bytes < 1 << 30


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("at_m = [0, 0]", "at_m = [0, 0.3]", "not in a wall"),
        ("[-0.3, 1.1]", "[-0.3, 0.1]", "cross no wall"),
        ("thickness_m", "thickness", "unknown field `thickness`"),
        ("[-0.8, 0.8]", "[0.8, -0.8]", "lower to a higher"),
        ("[-0.8, 0.8]", "[nan, 0.8]", r"floor.x_m\[0\]"),
        ("[-1, 0.3], to_m = [1, 0.3]", "[-1, 30], to_m = [1, 30]", "wall 1 is not on the floor"),
        ("radar =", "radar", "not TOML"),
    ],
)
def test_a_bad_plan_is_refused_by_name(small, old, new, message):
    small.write_text(SMALL.replace(old, new))
    with pytest.raises(UserError, match=message):
        read_plan(small)


def test_a_plan_too_large_or_too_fine_is_refused_before_any_work(small, tmp_path):
    small.write_text(SMALL.replace("[-0.8, 0.8]", "[-4000, 4000]").replace("1.7]", "3000]"))
    message = refused("walls", small, "-o", tmp_path / "pairs.npz")
    assert "cells and needs" in message
    assert "GiB" in message
    small.write_text(SMALL.replace("thickness_m = 0.1", "thickness_m = 0.002"))
    assert "too thin" in refused("walls", small, "-o", tmp_path / "pairs.npz")
    assert list(tmp_path.iterdir()) == [small]
    assert not fields.cache_folder().exists()


def test_an_echo_with_no_walls_is_the_free_space_one_and_fields_are_cached(small):
    plan = replace(read_plan(small), walls=())
    source = Sinusoid(carrier_hz=2.4e9)
    problem = Problem(plan=plan, source=source, patch=plan.floor, cells_per_wavelength=40, path_m=3)
    (field,) = fields.solved([problem], Executor())
    echoes = Echoes(problem, people.plain_walk(plan), np.linspace(0, 6, 200))
    exact = echoes.in_free_space()
    assert np.linalg.norm(echoes.among(field) - exact) < 0.06 * np.linalg.norm(exact)

    other = replace(problem, cells_per_wavelength=10)
    (cached,) = fields.cache_folder().iterdir()
    written_ns = cached.stat().st_mtime_ns
    again, second = fields.solved([problem, other], Executor())
    assert (again, cached.stat().st_mtime_ns) == (field, written_ns)
    assert second.path != field.path

    walls, draws = fields.RandomWalls(field, second), np.array([1, -1], np.complex64)
    both = [echoes.among(field), echoes.among(second)]
    assert np.allclose(echoes.realised(walls, draws), both, atol=1e-4 * np.abs(exact).max())

    cached.write_bytes(cached.read_bytes()[:1000])
    with pytest.raises(UserError, match=r"damaged\. Delete it"):
        echoes.among(field)


def test_a_sphere_has_the_phase_of_its_distance_in_three_dimensions():
    centre_m, radius_m = np.array([1.0, 0.2, 3.0]), 0.1
    ends = [np.tile(centre_m + up, (4, 1, 1)) for up in ([0, -radius_m, 0], [0, radius_m, 0])]
    problem = Problem(plan=CORRIDOR, source=Pulse(carrier_hz=5e9), patch=CORRIDOR.floor)
    sphere = people.Motion(1, *ends, np.full((4, 1), radius_m))
    (echo,) = Echoes(problem, sphere, np.zeros(1)).in_free_space()
    k = 2 * np.pi * problem.source.tones_hz / c
    share = 1 - radius_m / np.linalg.norm(centre_m - (0.5, 1.1, 0))
    range_m, flat_m = share * np.linalg.norm([0.5, 0.9, 3]), share * np.hypot(0.5, 3)
    expected = np.sqrt(np.pi) * radius_m * 2j / (np.pi * k * flat_m) * np.exp(-2j * k * range_m)
    assert np.allclose(echo, expected, rtol=0.01, atol=0)


@pytest.mark.parametrize("name", SHIPPED)
def test_random_walks_differ_and_keep_to_the_open_floor(name):
    plan = read_plan(name)
    walks = [people.random_walk(plan, 0, k) for k in (0, *range(8))]
    assert np.array_equal(walks[0].ends_m, walks[1].ends_m)
    assert len({walk.ends_m.sum() for walk in walks}) == 8
    for walk in walks:
        chest_m = walk.footprint_m[:, 0].T
        assert (plan.is_open(*chest_m) & people.patch(plan).holds(*chest_m)).all()


@pytest.mark.parametrize(
    "form", [{"unit_m": 1}, {"unit_m": 0.0254}, {"t_pose": True}, {"up": "z"}], ids=str
)
def test_bvh_units_up_axis_and_t_pose_change_nothing(tmp_path, form):
    plain = read_motion(bvh(tmp_path / "a.bvh"), CORRIDOR, Capture())
    other = read_motion(bvh(tmp_path / "b.BVH", **form), CORRIDOR, Capture())
    assert np.allclose(other.ends_m, plain.ends_m, atol=0.08 if "up" in form else 1e-6)
    crown_m = plain.ends_m[:, 2]
    assert crown_m[:, 1] == pytest.approx(1.68, abs=0.03)
    assert crown_m[-1, ::2] - crown_m[0, ::2] == pytest.approx((59 / 30, 0), abs=0.05)


def test_a_bvh_frame_rate_is_checked_and_can_be_given(tmp_path):
    path = bvh(tmp_path / "a.bvh", frame_time=33.3)
    with pytest.raises(UserError, match="--motion-rate"):
        read_motion(path, CORRIDOR, Capture())
    assert read_motion(path, CORRIDOR, Capture(rate_hz=20)).duration_s == pytest.approx(59 / 20)


@given(st.data())
def test_a_damaged_bvh_loads_or_is_refused(tmp_path_factory, data):
    path = bvh(tmp_path_factory.mktemp("bvh") / "a.bvh", frames=30)
    words = path.read_text().replace("\n", " \n ").split(" ")
    junk = st.sampled_from(["", "}", "nan", "0", "-1", "1e300", "JOINT", "\n", "é"])
    words[data.draw(st.integers(0, 400))] = data.draw(junk)
    path.write_text(" ".join(words), "utf-8")
    try:
        motion = read_motion(path, CORRIDOR, Capture())
    except UserError as error:
        assert "a.bvh" in str(error)  # noqa: PT017
    else:
        assert np.isfinite(motion.scatterers(np.array([0.1]), np.zeros(3))[1]).all()


def test_every_real_bvh_loads_upright_or_says_why_not(caplog):
    causes = {"makehuman_tpose": "position channels", "pybvh_rotation_first_root": "two knees"}
    caplog.set_level("INFO")
    for path in shared("data/mocap").glob("*/*.bvh"):
        caplog.clear()
        if path.stem in causes:
            with pytest.raises(UserError, match=causes[path.stem]):
                read_motion(path, CORRIDOR, Capture())
            continue
        motion = read_motion(path, CORRIDOR, Capture())
        assert ("up +z" if path.parent.name == "other" else "up +y") in caplog.text
        assert ("T-pose" in caplog.text) == (path.parent.name == "cmu")
        assert motion.ends_m[..., 1].min() > -0.15


def test_walls_makes_the_same_pairs_on_any_number_of_workers(small, tmp_path):
    options = ["--walks", 2, "--motion", bvh(tmp_path / "a.bvh"), "--signature", "range"]
    options += ["--realisations", 2]
    clearecho("walls", small, "-o", tmp_path / "a.npz", *options, "--preview", tmp_path / "a.png")
    done = clearecho("walls", small, "-o", tmp_path / "b.npz", *options, "--workers", 1)
    assert "Solving" not in done.stderr
    assert "2 of 2 done" in done.stderr
    first, second = read_pairs(tmp_path / "a.npz"), read_pairs(tmp_path / "b.npz")
    assert first.clean.shape == (2 * (16 + 2), 64, 15)
    assert np.array_equal(first.noisy, second.noisy)
    # The person is about 1 m away, and rows are 0.156 m apart.
    assert 4 <= np.median(first.clean.argmax(axis=1)) <= 7
    assert first.noisy.mean() > 2 * first.clean.mean()
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert not list(tmp_path.glob("*.unfinished"))
