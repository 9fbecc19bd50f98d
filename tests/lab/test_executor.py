"""Jobs on local processes and on a real Dask scheduler."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from clearecho.lab.executor import Executor, Job
from clearecho.stream.errors import UserError
from jobs import gated
from support import ROOT, clearecho, record, refused, simulated, wait_for


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A scheduler's address on loopback, and its two workers by process id."""
    folder = tmp_path_factory.mktemp("dask")
    dask, loopback = [sys.executable, "-m", "dask"], ["--host", "127.0.0.1", "--no-dashboard"]
    loopback += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", folder / "where.json"]
    quiet = {"cwd": folder, "stderr": subprocess.DEVNULL}
    quiet["env"] = os.environ | {"PYTHONPATH": str(ROOT / "tests"), "DASK_CONFIG": str(folder)}
    scheduler = subprocess.Popen([*dask, "scheduler", "--port", "0", *loopback], **quiet)
    work = [*dask, "worker", "--no-nanny", "--nthreads", "1", "--local-directory", folder]
    workers = [subprocess.Popen([*work, *loopback], **quiet) for _ in range(2)]
    try:
        where = folder / "where.json"
        wait_for(lambda: where.exists() and where.read_text().rstrip().endswith("}"))
        yield json.loads(where.read_text())["address"], {one.pid: one for one in workers}
    finally:
        for process in (*workers, scheduler):
            process.kill()
            process.wait()


def jobs_in(folder, gate, count=6):
    return [Job.of(folder, gated, str(gate), seed) for seed in range(count)]


def test_a_killed_dask_worker_loses_nothing(cluster, tmp_path):
    address, workers = cluster
    with ThreadPoolExecutor() as threads:
        jobs = jobs_in(tmp_path / "dask", tmp_path)
        running = threads.submit(Executor(scheduler=address).run, jobs, "Testing")
        try:
            wait_for(lambda: len({p.suffix for p in tmp_path.glob("began-*")}) == 2)
            victim = next(iter(workers.values()))
            (interrupted,) = tmp_path.glob(f"began-*.{victim.pid}")
            victim.kill()
            victim.wait()
        finally:
            (tmp_path / "open").touch()
        by_dask = running.result()
    assert len(list(tmp_path.glob(f"{interrupted.stem}.*"))) == 2  # the other did it again
    local = Executor().run(jobs_in(tmp_path / "local", tmp_path), "Testing")
    assert [p.read_bytes() for p in by_dask] == [p.read_bytes() for p in local]
    assert len({p.read_bytes() for p in local}) == 6


def test_work_resumes_after_a_failure_and_is_done_again_for_a_changed_file(tmp_path):
    (tmp_path / "open").touch()
    (tmp_path / "fail-2").touch()
    jobs = jobs_in(tmp_path / "out", tmp_path, 3)
    with pytest.raises(UserError, match="job 2 fails"):
        Executor(workers=1).run(jobs, "Testing")
    assert [job.path.exists() for job in jobs] == [True, True, False]
    (tmp_path / "fail-2").unlink()
    assert all(path.exists() for path in Executor(workers=1).run(jobs, "Testing"))
    assert sorted(p.stem[-1] for p in tmp_path.glob("began-*")) == ["0", "1", "2", "2"]

    before = Job.of(tmp_path, gated, tmp_path / "open", 0)
    (tmp_path / "open").write_text("changed")
    assert Job.of(tmp_path, gated, tmp_path / "open", 0).path != before.path


def test_process_resumes_and_gives_the_same_alone_locally_and_on_dask(cluster, tmp_path):
    names = [record(tmp_path / f"{k}.mcap", simulated(40, seed=k)).name for k in range(2)]
    (tmp_path / "bad.mcap").write_text("not a recording")
    run = {"cwd": tmp_path}
    assert "bad.mcap" in refused(
        "process", *names, "bad.mcap", "-o", "local", "--workers", 1, **run
    )
    assert not list(tmp_path.glob("local/*.npz"))
    assert "jobs to do" not in clearecho("process", *names, "-o", "local", **run).stderr
    assert "already exists" in refused("process", *names, "-o", "local", **run)
    clearecho("process", *names, "-o", "dask", "--scheduler", cluster[0], **run)
    clearecho("process", names[1], "-o", "alone.npz", **run)
    assert sorted(path.name for path in Path(tmp_path, "local").iterdir()) == ["0.npz", "1.npz"]
    alone = np.load(tmp_path / "alone.npz")
    for folder in ("local", "dask"):
        many = np.load(tmp_path / folder / "1.npz")
        assert all(np.array_equal(many[name], alone[name]) for name in alone)
    assert not np.array_equal(np.load(tmp_path / "dask/0.npz")["image"], alone["image"])


def test_a_bad_scheduler_address_is_named(tmp_path):
    with pytest.raises(UserError, match="No Dask scheduler answers at what://"):
        Executor(scheduler="what://").run(jobs_in(tmp_path, tmp_path), "Testing")
