"""The arrays that `clearecho process` writes, for a span of time."""

from clearecho.lab.export import Job
from clearecho.lab.process import write_results


def write(job: Job) -> str:
    return f"{write_results(job.recording.path, job.results, job.file, job.scratch)} frames"
