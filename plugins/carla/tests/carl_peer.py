"""A simulator's side of the wire, written from the protocol's description. No plugin code."""

import struct

import zmq

SMALL = {"obs_num_channels": 2, "bev_semantics_height": 3, "bev_semantics_width": 4}


class Peer:
    def __init__(self, address, greet=True, parts=9):
        self.context = zmq.Context()
        self.socket = self.context.socket(zmq.PAIR)
        self.socket.linger, self.socket.rcvtimeo, self.socket.sndtimeo = 0, 10_000, 10_000
        self.socket.reconnect_ivl = 10
        self.socket.connect(address)
        self.sent, self.parts = 0, parts
        if greet:
            self.socket.send_string("Connected to env_agent client.")

    def frame(self, mark, terminated=False, truncated=False, change=lambda parts: parts):
        self.sent += 1
        parts = [
            bytes(range(mark, mark + 24)),
            struct.pack("8f", *range(mark, mark + 8)),
            struct.pack("3f", 0.5, 0.25, mark),
            struct.pack("f", mark / 2),
            struct.pack("?", terminated),
            struct.pack("?", truncated),
            struct.pack("i", mark + 100),
            struct.pack("i", -mark),
            struct.pack("Q", self.sent),
        ]
        self.socket.send_multipart(change(parts[: self.parts]))

    def action(self):
        (message,) = self.socket.recv_multipart()
        return struct.unpack("2f", message)

    def is_silent(self):
        return not self.socket.poll(100)

    def close(self):
        self.context.destroy(linger=0)
