"""An MCAP file that Foxglove shows: `foxglove.RawImage` messages, in its published protobuf."""

from functools import cache

from foxglove_schemas_protobuf.RawImage_pb2 import RawImage
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from mcap.writer import Writer

from clearecho.lab.export import Job
from clearecho.stream.messages import Denoised, Floats


def _schema() -> bytes:
    files, own = FileDescriptorSet(), RawImage.DESCRIPTOR.file
    for file in (*own.dependencies, own):
        file.CopyToProto(files.file.add())
    return bytes(files.SerializeToString())


def _pictures(frame: Denoised) -> dict[str, Floats]:
    """A camera's first row is its top, which for us is the highest elevation."""
    images = {"image": frame.image, "denoised": frame.denoised}
    upright = {name: image[::-1] for name, image in images.items() if image is not None}
    return upright | {"range_profile": frame.range_profile[None]}


def write(job: Job) -> str:
    mcap = Writer(job.file)
    mcap.start(library="clearecho")
    schema = mcap.register_schema(RawImage.DESCRIPTOR.full_name, "protobuf", _schema())

    @cache
    def channel(topic: str, first_range_m: float, range_step_m: float) -> int:
        axis = {"first_range_m": str(first_range_m), "range_step_m": str(range_step_m)}
        return mcap.register_channel(topic, "protobuf", schema, axis)

    count = 0
    for count, (frame, _) in enumerate(job.results, 1):
        header = frame.header
        time_ns = job.recording.start_ns + round(header.time_s * 1e9)
        for name, pixels in _pictures(frame).items():
            height, width = pixels.shape
            message = RawImage(
                frame_id=header.sensor,
                width=width,
                height=height,
                encoding="32FC1",
                step=4 * width,
                data=pixels.astype("<f4").tobytes(),
            )
            message.timestamp.FromNanoseconds(time_ns)
            # Foxglove shows the topic over each picture, so that is where the origin goes.
            topic = channel(f"/{header.kind}/{name}", frame.first_range_m, frame.range_step_m)
            mcap.add_message(topic, time_ns, message.SerializeToString(), time_ns, count)
    mcap.finish()  # type: ignore[no-untyped-call]
    return f"{count} frames"
