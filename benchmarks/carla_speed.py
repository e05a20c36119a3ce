"""Default-size frames from peers that only answer: at once, or for the batch after 10 ms."""

import contextlib
import subprocess
import sys
import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np
import zmq
from measuring import rates, report, report_ratio

import envcore

TRIPS = 2000
ECHO = """
import itertools, struct, sys, time, zmq
socket = zmq.Context().socket(zmq.PAIR); socket.connect(sys.argv[1]); socket.send(b"hello")
parts = [bytes(size) for size in (15 * 192 * 192, 32, 12, 4, 1, 1, 4, 4)]
for count in itertools.count(1):
    socket.send_multipart([*parts, struct.pack("Q", count)], copy=False); socket.recv()
    if seconds := float(sys.argv[2]): time.sleep(seconds)
"""


def start(stack: contextlib.ExitStack, *words: str) -> None:
    stack.callback(
        stack.enter_context(
            subprocess.Popen([sys.executable, *words], stderr=subprocess.DEVNULL)
        ).kill
    )


def repeated(step: Callable[[], Any], count: int) -> Callable[[], int]:
    def run() -> int:
        for _ in range(count):
            step()
        return count

    return run


def round_trips(stack: contextlib.ExitStack, folder: str) -> None:
    for port in (100, 101):
        start(stack, "-c", ECHO, f"ipc://{folder}/{port}.lock", "0")
    env = stack.enter_context(envcore.make("carla/CaRL-v0", port=100, comm_dir=folder))
    socket = stack.enter_context(stack.enter_context(zmq.Context()).socket(zmq.PAIR))
    socket.rcvtimeo, socket.linger = 60_000, 0
    socket.bind(f"ipc://{folder}/101.lock")
    socket.recv(), socket.recv_multipart(), env.reset()
    action = np.zeros(2, np.float32)

    def bare() -> None:
        socket.send(action.tobytes())
        socket.recv_multipart()

    found = rates(
        {"bare": repeated(bare, TRIPS), "ours": repeated(lambda: env.step(action), TRIPS)}, 9
    )
    report_ratio(
        "CaRL client against a bare pyzmq loop", found["ours"], found["bare"], 0.9, "trips/s"
    )


def batch_of(stack: contextlib.ExitStack, folder: str, ports: range) -> Callable[[], int]:
    for port in ports:
        start(stack, "-c", ECHO, f"ipc://{folder}/{port}.lock", "0.01")
    envs = envcore.make_vec("carla/CaRL-v0", len(ports), ports=ports, comm_dir=folder)
    stack.callback(envs.close)
    envs.reset()
    return repeated(lambda: envs.step(np.zeros((len(ports), 2))), 50)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        round_trips(stack, folder)
        found = rates(
            {
                "one": batch_of(stack, folder, range(1)),
                "eight": batch_of(stack, folder, range(1, 9)),
            },
            5,
        )
        ratio, goal = found["one"] / found["eight"], "under 1.5 times as long"
        report(
            "A step of eight simulators against one's",
            f"{ratio:.2f} times as long",
            f"{goal}, **missed**" if ratio >= 1.5 else goal,
        )
