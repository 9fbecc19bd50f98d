import re

import numpy as np
import pytest

from clearecho.lab.data.pairs import Pairs
from clearecho.lab.evaluation.comparison import LABELS
from clearecho.lab.executor import Executor
from clearecho.lab.studies.frontal import Plan, mismatched
from clearecho.lab.studies.frontal_report import frontal_study
from clearecho.lab.studies.report import Report
from support import blob_pairs


def test_the_frontal_study_scores_every_method_at_every_point(tmp_path):
    sweeps = {"snr_db": (10,), "scr_db": (0, 30), "mismatch_percent": (0,), "nodes": (100,)}
    report, rows = frontal_study(Plan(sweeps, seeds=1, epochs=10), Executor(), tmp_path)
    ssim = {(row["method"], row["scr_db"]): row["ssim"] for row in rows}
    assert set(ssim) == {(method, scr_db) for method in LABELS for scr_db in (0, 30)}
    assert ssim["none", 0] < ssim["none", 30]
    assert ssim["none", 0] < ssim["mean", 0] < ssim["stacked-sdae", 0]
    html = report.html().decode()
    assert re.findall(r'src="(\w+)', html) == ["data", "data"]
    assert f"{ssim['ridge', 30]:.3f}" in html


@pytest.mark.parametrize("share", [0, 0.3, 0.6])
def test_mismatch_moves_that_share_of_the_labels_and_loses_none(share):
    pairs = Pairs(**blob_pairs(50))
    moved = mismatched(pairs, share, np.random.default_rng(0))
    assert np.mean((moved.clean != pairs.clean).any(axis=(1, 2))) == share
    assert np.array_equal(np.sort(moved.clean, axis=0), np.sort(pairs.clean, axis=0))


def test_text_in_a_report_stays_text():
    report = Report("<script>")
    report.section("<script>", "<script>")
    report.table(["<script>"], [["<script>"]])
    assert b"<script>" not in report.html()
