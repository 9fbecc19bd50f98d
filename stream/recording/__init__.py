"""Recordings: MCAP files whose `raw` channel holds the source's messages, as the bus sends them."""

FORMAT_VERSION = 1
METADATA_NAME = "clearecho"
TOPIC = "raw"
