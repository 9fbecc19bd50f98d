"""The walls study from end to end, on a floor small enough to solve at once."""

import numpy as np
import pytest

from clearecho.lab.evaluation.filters import FILTERS
from clearecho.lab.executor import Executor
from clearecho.lab.studies import walls
from clearecho.lab.studies.walls_report import LABELS, walls_study
from clearecho.lab.walls.plan import Antenna, Box, Plan, Segment, Wall


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("shape", [(400,), (15, 135)])
def test_the_filters_take_most_of_the_noise_off_a_steady_echo(name, shape):
    rng = np.random.default_rng(0)
    clean = np.broadcast_to(np.exp(-2j * np.pi * np.arange(shape[-1]) / 135), (3, *shape))
    noise = rng.normal(size=(*clean.shape, 2)) @ (0.5, 0.5j)
    filtered, strengths = FILTERS[name]
    tried = filtered((clean + noise).astype(np.complex64), strengths)
    assert min(np.linalg.norm(each - clean) for each in tried) < 0.5 * np.linalg.norm(noise)


@pytest.mark.timeout(300)
def test_the_study_scores_every_method_under_both_protocols(tmp_path):
    floor = Plan(
        floor=Box(x_m=(-0.25, 0.25), z_m=(-0.02, 0.7)),
        radar=Antenna(at_m=(0, 0)),
        walk=Segment(from_m=(0, 0.2), to_m=(0, 0.6)),
        walls=(Wall(from_m=(0.24, 0), to_m=(0.24, 0.7), thickness_m=0.04),),
    )
    plan = walls.Plan((2.4e9,), (-10,), (20,), (0,), (2.4e9,), repeats=1, walks=12)
    report, rows = walls_study(plan, Executor(), tmp_path, floor)
    assert {row["wall_s_per_m"] for row in rows} == {None, 0.05, 100, 1e5}
    for protocol in ("paper", "unseen"):
        for kind in ("doppler", "range"):
            nmse = {
                row["method"]: row["nmse"]
                for row in rows
                if (row["protocol"], row["signature"], row["wall_s_per_m"])
                == (protocol, kind, None)
            }
            assert set(nmse) == set(LABELS)
            assert nmse["stacked-sdae"] < min(nmse["svd"], nmse["wavelet"]) < nmse["none"]
    html = report.html().decode()
    assert all(f"Figure {number}" in html for number in (3, 6, 9, 10, 11, 12, 13, 17))
    assert f"{nmse['stacked-sdae-refined']:.3f}" in html
