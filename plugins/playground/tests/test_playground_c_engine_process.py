"""The C engine in a user's process: its threads, signals, forks and imports."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import jax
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


PURE = """
import jax, numpy as np, envcore
env = envcore.make_jax("playground/CartpoleBalance-v0", impl="mujoco")
step, push = jax.jit(env.step), np.ones(1, np.float32)
state = jax.jit(env.reset)(jax.random.key(0))
"""


def test_a_users_own_program_is_cached_and_waited_for_at_exit(tmp_path):
    code = """
hits = []
jax.monitoring.register_event_listener(lambda event, **_: hits.append(event.endswith("cache_hits")))
print(step(state, push).obs, any(hits))
many = jax.jit(lambda s: jax.lax.scan(lambda s, _: (env.step(s, push), 0), s, length=5000)[0])
many(state)
"""
    first, second = (
        processes.python("-c", PURE + code, env={"ENVCORE_CACHE": tmp_path}) for _ in range(2)
    )
    assert first.stdout.endswith("False\n") and first.stderr == second.stderr == ""
    assert second.stdout == first.stdout.replace("False", "True")


def test_a_signal_in_a_users_own_program_is_raised_and_never_lost():
    env = envcore.make_jax("playground/CartpoleBalance-v0", impl="mujoco")
    step, push = jax.jit(env.step), np.ones(1, np.float32)
    state = jax.jit(env.reset)(jax.random.key(0))
    expected = np.asarray(step(state, push).obs)

    def handler(number, frame):
        raise Preempted

    previous = signal.signal(signal.SIGUSR1, handler)
    try:
        for attempt in range(60):
            timer = threading.Timer(0.002 + attempt * 3e-5, os.kill, (os.getpid(), signal.SIGUSR1))
            with pytest.raises((Preempted, RuntimeError, ValueError)) as caught:
                timer.start()
                for _ in range(100_000):
                    assert np.array_equal(step(state, push).obs, expected)
            assert "Preempted" in repr(caught.value)
    finally:
        signal.signal(signal.SIGUSR1, previous)


OTHER_HEADER = """
import jax, pathlib
header = pathlib.Path("xla/ffi/api/c_api.h")
header.parent.mkdir(parents=True)
text = pathlib.Path(jax.ffi.include_dir(), header).read_text()
header.write_text(text.replace("XLA_FFI_API_MAJOR 0", "XLA_FFI_API_MAJOR 1"))
jax.ffi.include_dir = lambda: "."
"""
REFUSED_VERSION = "from envcore.jax_batch import foreign_target as f; f._VERSION = (0, 999)"


@pytest.mark.parametrize("change", [OTHER_HEADER, REFUSED_VERSION], ids=["header", "refusal"])
def test_on_another_xla_jaxs_own_callbacks_give_the_same_numbers(change, tmp_path):
    code = f"""
print("envcore_host_call" in step.lower(state, push).as_text())
envs = envcore.make_vec("playground/CartpoleBalance-v0", {len(PUSH)}, impl="mujoco")
envs.reset(seed=0)
print(envs.step(np.array({np.asarray(PUSH).tolist()}))[0].tolist())
"""
    printed = processes.printed_by(change + PURE + code, cwd=tmp_path)
    assert printed == f"False\n{started().step(PUSH)[0].tolist()}\n"
