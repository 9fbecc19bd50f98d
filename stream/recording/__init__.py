"""Recordings: MCAP files of the source's messages, each with a checksum of its own."""

import struct
import zlib

FORMAT_VERSION = 1
METADATA_NAME = "clearecho"
FRAMES, BACKGROUND, END = 1, 2, 3  # the channels' ids
TOPICS = {FRAMES: "raw", BACKGROUND: "background", END: "end"}

# A stored message is the msgpack pair [checksum, message as on the bus]. MCAP checks only whole
# chunks, and this lets every sound frame be saved from one that is cut or damaged.
SEAL_BYTES = 6


def seal(channel: int, log_time_ns: int, data: bytes) -> bytes:
    """What precedes a message's bytes."""
    checksum = zlib.crc32(data, zlib.crc32(struct.pack("<HQ", channel, log_time_ns)))
    return b"\x92\xce" + checksum.to_bytes(4)
