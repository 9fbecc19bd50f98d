"""The bus: ZeroMQ sockets that join nodes directly, one topic a socket, one frame a message.

Anyone may subscribe to a topic, and nobody can slow its publisher by doing so. The chain's own
nodes give their name, which makes them *readers*: a publisher waits for its readers before its
first message and after its last, and a lossless one never runs far ahead of them. Readers on the
publisher's host get the same messages by a shorter way, a mailbox in shared memory.
"""

GATEWAY_PORT = 7410
QUEUE_MESSAGES = 512  # at each end of a link; past that, a slow subscriber misses frames
