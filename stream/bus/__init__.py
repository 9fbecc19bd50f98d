"""The bus: ZeroMQ sockets that join nodes directly, one topic a socket, one frame a message.

Anyone may subscribe to a topic, and nobody can slow its publisher by doing so. The chain's own
nodes also give their name, which makes them *readers*: a publisher waits for its readers before
its first message and after its last, and a lossless one never runs far ahead of them.
"""

GATEWAY_PORT = 7410
QUEUE_MESSAGES = 512  # at each end of a link; past that, a slow subscriber misses frames
CREDIT_MESSAGES = 16  # a reader reports its progress this often

# What travels upstream. ZeroMQ itself sends the first two. No msgpack message starts with
# READER, so subscribing to it tells the publisher a name and changes nothing else.
SUBSCRIBE, UNSUBSCRIBE, CREDIT = b"\x01", b"\x00", b"\x02"
READER = b"\xc1"
