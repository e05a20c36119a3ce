"""The C engine in a user's process: its threads, signals, forks and imports."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import processes
import pytest

import envcore
from envcore_playground.c_engine.host import Host

pytestmark = pytest.mark.slow

CARTPOLE, PUSH = "playground/CartpoleBalance-v0", np.ones((3, 1))
MAKE = f"""
import gc, os, sys, threading, time, numpy as np, envcore
def make(**options):
    envs = envcore.make_vec("{CARTPOLE}", 3, impl="mujoco", num_threads=3, **options)
    envs.reset(seed=0)
    return envs
push = np.ones((3, 1))
"""


def started(**options):
    envs = envcore.make_vec(CARTPOLE, 3, impl="mujoco", num_threads=3, **options)
    envs.reset(seed=0)
    return envs


def test_closing_or_dropping_an_env_ends_its_threads():
    code = """
count = lambda: len(os.listdir("/proc/self/task"))
def settled(wanted):
    deadline = time.monotonic() + 60  # the system lists a thread for a moment after its end
    while count() > wanted and time.monotonic() < deadline:
        time.sleep(0.01)
    return count() - wanted
make().close()
closed, dropped = (make(config_overrides={"episode_length": steps}) for steps in (5, 6))
before = count()
closed.close()
after_closing = settled(before - 2)
del dropped; gc.collect()
print(after_closing <= 0, settled(before - 4) <= 0)"""
    assert processes.printed_by(MAKE + code).split() == ["True", "True"]


def test_envs_that_share_an_engine_step_from_many_threads_while_one_closes():
    def run(_):
        envs = started()
        observations = [envs.step(PUSH)[0] for _ in range(200)]
        envs.close()
        return observations

    alone = run(0)
    with ThreadPoolExecutor(3) as pool:
        np.testing.assert_array_equal(list(pool.map(run, range(7), timeout=600)), [alone] * 7)


class Preempted(BaseException):
    pass


@pytest.mark.parametrize("error", [SystemExit(3), Preempted(), ValueError("mine")], ids=repr)
def test_what_a_signal_handler_raises_comes_out_as_itself(error):
    def handler(number, frame):
        raise error

    envs, previous = started(), signal.signal(signal.SIGUSR1, handler)
    try:
        for attempt in range(40):  # so that the signal meets every part of a step
            envs.reset(seed=0)
            timer = threading.Timer(0.002 + attempt * 3e-5, os.kill, (os.getpid(), signal.SIGUSR1))
            with pytest.raises(BaseException) as caught:
                timer.start()
                for _ in range(1_000_000):
                    envs.step(PUSH)
            assert caught.value is error
            assert signal.getsignal(signal.SIGUSR1) is handler
    finally:
        signal.signal(signal.SIGUSR1, previous)


def test_a_handler_that_returns_leaves_the_step_whole(monkeypatch):
    expected, envs, calls, run = started().step(PUSH)[0], started(), [], Host.run
    monkeypatch.setattr(Host, "run", lambda *a: signal.raise_signal(signal.SIGUSR1) or run(*a))
    previous = signal.signal(signal.SIGUSR1, lambda number, frame: calls.append(number))
    try:
        np.testing.assert_array_equal(envs.step(PUSH)[0], expected)
    finally:
        signal.signal(signal.SIGUSR1, previous)
    assert calls == [signal.SIGUSR1]


def test_an_error_inside_the_engine_comes_out_as_itself(monkeypatch):
    envs, error = started(), MemoryError("no room")

    def fail(*_):
        raise error

    monkeypatch.setattr(Host, "run", fail)
    with pytest.raises(MemoryError) as caught:
        envs.step(PUSH)
    assert caught.value is error


def test_a_fork_can_close_the_env_and_a_thread_that_outlives_the_main_one_steps():
    code = """
envs = make()
expected = envs.step(push)[0]
if (child := os.fork()) == 0:
    import signal; signal.alarm(60)
    envs.close(); gc.collect()
    os._exit(0)
print(os.waitpid(child, 0)[1])
def late():
    threading.main_thread().join(60)
    envs.close()
    print((make().step(push)[0] == expected).all())
threading.Thread(target=late).start()"""
    assert processes.printed_by(MAKE + code).split() == ["0", "True"]


def test_torch_is_loaded_only_when_upstreams_torch_wrapper_is_used():
    code = """
make()
print("torch" in sys.modules)
from mujoco_playground import wrapper_torch
print(wrapper_torch.RSLRLBraxWrapper.__name__)"""
    assert processes.printed_by(MAKE + code).split() == ["False", "RSLRLBraxWrapper"]
