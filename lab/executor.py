"""Runs independent jobs on local processes or on a Dask cluster, with the same results.

A job writes one file, which appears only once it is whole and is named after the job's inputs.
So work that was interrupted resumes by passing over the files that are there.
"""

import hashlib
import os
import shutil
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from multiprocessing import active_children, get_context, parent_process
from pathlib import Path
from typing import IO, Any, Concatenate, NamedTuple, ParamSpec

import msgspec
import psutil
from threadpoolctl import threadpool_limits

from clearecho.stream.errors import UserError, log, needs_extra
from clearecho.stream.files import new_file
from clearecho.stream.progress import progress

CONNECT_S = 10
_Inputs = ParamSpec("_Inputs")


class Job(NamedTuple):
    path: Path
    write: Callable[..., object]
    inputs: tuple[Any, ...]

    @classmethod
    def of(
        cls,
        folder: Path,
        write: Callable[Concatenate[IO[bytes], _Inputs], object],
        *inputs: _Inputs.args,
        **_: _Inputs.kwargs,
    ) -> "Job":
        """`write(file, *inputs)`, into a file in `folder` that no other inputs share."""
        name = write.__qualname__
        described = msgspec.json.encode([version("clearecho"), name, inputs], enc_hook=_describe)
        return cls(folder.absolute() / hashlib.sha256(described).hexdigest()[:32], write, inputs)


def _describe(value: Any) -> object:
    """An input file counts as changed if its size or time has."""
    if isinstance(value, Path):
        files = sorted(value.iterdir()) if value.is_dir() else [value] * value.exists()
        return str(value), [(file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return value.shape, hashlib.sha256(value.tobytes()).hexdigest()


@dataclass(frozen=True, kw_only=True)
class Executor:
    workers: int | None = None  # local processes; by default, one for each core
    scheduler: str | None = None  # a Dask scheduler, whose workers share our file system

    def __post_init__(self) -> None:
        if self.workers and self.scheduler:
            raise UserError("--workers is for local processes. Leave it out with --scheduler.")

    def at_once(self, jobs: int) -> int:
        """How many of that many jobs may be running on this host at a time."""
        cores = len(getattr(psutil.Process(), "cpu_affinity", list)()) or os.cpu_count() or 1
        return 1 if self.scheduler else min(jobs, self.workers or cores)

    def run(self, jobs: Iterable[Job], doing: str) -> list[Path]:
        """Do those jobs that have no file yet. Returns every job's file, in order."""
        wanted = list(jobs)
        unique = {job.path: job for job in wanted}
        left = [job for path, job in unique.items() if not path.exists()]
        if left:
            log.info("%s: %d of %d jobs to do.", doing, len(left), len(unique))
            for job in left:
                job.path.parent.mkdir(parents=True, exist_ok=True)
            with self._pool(len(left)) as pool:
                running = [pool.submit(_work, job) for job in left]
                finished = progress(futures.as_completed(running), doing, len(left))
                for count, job_done in enumerate(finished, start=1):
                    job_done.result()
                    tenths = 10 * count // len(left) - 10 * (count - 1) // len(left)
                    if tenths and not sys.stderr.isatty():
                        log.info("%s: %d of %d done.", doing, count, len(left))
        return [job.path for job in wanted]

    @contextmanager
    def _pool(self, jobs: int) -> Iterator[futures.Executor]:
        if self.scheduler:
            with _cluster(self.scheduler) as cluster:
                yield cluster
            return
        others = set(active_children())
        pool = futures.ProcessPoolExecutor(self.at_once(jobs), get_context("spawn"), _follow_parent)
        try:
            yield pool
        except futures.BrokenExecutor as error:
            raise UserError(
                "A worker died, perhaps for want of memory. Run the command again to resume, "
                "with fewer --workers."
            ) from error
        finally:
            for worker in set(active_children()) - others:  # a job may have minutes to go
                worker.kill()
            pool.shutdown(cancel_futures=True)


@contextmanager
def _cluster(address: str) -> Iterator[futures.Executor]:
    with needs_extra("cluster"):
        from distributed import Client, KilledWorker
    try:
        client = Client(address, timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, and give "
            "the address that it prints."
        ) from error
    try:
        if not client.nthreads():
            log.info("Waiting for a worker. Start one with `dask worker %s`.", address)
        yield client.get_executor(pure=False)
    except (KilledWorker, futures.CancelledError) as error:
        raise UserError(
            f"The cluster at {address} lost its scheduler, or a job kept killing its workers. "
            "Run the command again to resume."
        ) from error
    finally:
        client.close()


def _follow_parent() -> None:
    """Ctrl-C is the parent's to act on, and however the parent dies, so do we."""

    def wait() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()


_ONE_AT_A_TIME = threading.Lock()  # torch's seed and the thread limits belong to the process


def _work(job: Job) -> None:
    if not job.path.parent.is_dir():
        raise UserError(f"A worker can't see {job.path.parent}. Use a folder that all hosts share.")
    # With one thread, sums keep their order, and so results their bits.
    os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")  # for what the job itself imports
    with _ONE_AT_A_TIME, threadpool_limits(1), new_file(job.path, force=True) as file:
        job.write(file, *job.inputs)


@contextmanager
def workspace(output: Path) -> Iterator[Path]:
    """A folder beside `output` for the jobs behind it. It stays until they have all served."""
    folder = Path(f"{output.resolve()}.unfinished")
    try:
        yield folder
    except BaseException:
        if folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()
        raise
    shutil.rmtree(folder, ignore_errors=True)
