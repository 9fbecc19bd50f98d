"""Tracks as CSV: a row for each person in each frame. It holds no text of a user's."""

from clearecho.lab.export import Job
from clearecho.stream.errors import UserError

COLUMNS = "time_s,frame,id,x_m,y_m,z_m,vx_m_per_s,vz_m_per_s,origin"


def write(job: Job) -> str:
    job.file.write(f"{COLUMNS}\n".encode())
    rows, sighted = 0, False
    for index, (frame, people) in enumerate(job.results):
        header, sighted = frame.header, sighted or not people.blind
        for track in people.tracks:
            numbers = ",".join(f"{x:.3f}" for x in (*track.position_m, *track.velocity_m_per_s))
            row = f"{header.time_s:.6f},{index},{track.id},{numbers},{header.kind}\n"
            job.file.write(row.encode())
            rows += 1
    if not sighted:  # an empty table would say that nobody was there
        cause = "its frames give no positions. Export a .npz instead"
        if frame.learning and frame.image is not None:
            cause = "all of it went into learning the background. Give --background"
        raise UserError(f"Nobody can be tracked in that part of {job.recording.path}: {cause}.")
    return f"{rows} track positions"
