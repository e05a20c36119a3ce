"""Real simulator processes."""

import functools
import gc
import itertools
import json
import random
import subprocess
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from processes import printed_by, started, wait_until

import envcore
from envcore_carla import follow_route, route_follower
from envcore_carla.standin.road import Route

CARL, STAND_IN = "carla/CaRL-v0", "carla/StandIn-v0"
TINY = {"obs_num_channels": 4, "bev_semantics_height": 32, "bev_semantics_width": 32}


def is_alive(pid):
    status = Path(f"/proc/{pid}/stat")
    try:
        return status.read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.mark.slow
@pytest.mark.long
def test_the_follower_finishes_its_routes_and_a_random_policy_does_not():
    follower, chance = (
        envcore.evaluate(STAND_IN, p, episodes=12, num_envs=2)
        for p in ("envcore_carla:route_follower", "random")
    )
    assert all(row["max_reward"] > 10 for row in follower.episodes)  # only finishing pays that
    assert all(row["max_reward"] < 10 for row in chance.episodes)


@pytest.mark.parametrize(("action", "ending"), [((0, -1), "blocked"), ((1, 1), "off the road")])
def test_failures_end_a_route(action, ending):
    route = Route(np.random.default_rng(0), 0.1)
    while not any((outcome := route.step(*action))[1:]):
        pass
    assert outcome == (-10, True, False)
    assert (route.value_measurements()[1] < 0.02) == (ending == "blocked")


def test_speeding_into_the_car_ahead_is_a_collision():
    with envcore.make(STAND_IN, render_mode="rgb_array") as env:
        (obs, _), terminated = env.reset(seed=0), False
        assert env.render()[152, 96].tolist() == [235, 70, 50]
        while not terminated:
            obs, reward, terminated, _, _ = env.step([follow_route(obs)[0], 1])
    assert reward == -10 and obs["bev_semantics"][6, 135:152, 90:102].any()


@pytest.mark.posix
def test_a_killed_simulator_is_reported_and_a_new_one_is_taken(comm, standin):
    first = standin(1, "--receive-config")
    with envcore.make(
        CARL, port=1, comm_dir=comm, config=TINY, send_config=True, connect_timeout=60
    ) as env:
        start = env.reset()[0]["bev_semantics"]
        assert env.step([0, 1])[4]["n_steps"] == 1
        first.kill(), first.wait(10)
        with pytest.raises(TimeoutError, match=r"1\.lock went away"):
            env.step([0, 1])
        standin(1, "--receive-config", "--eight-parts")
        assert np.array_equal(env.reset()[0]["bev_semantics"], start)
        assert env.step([0, 1])[4]["n_steps"] == 1


@pytest.mark.posix
def test_the_stand_in_env_restarts_its_process_and_leaves_nothing():
    with envcore.make(STAND_IN, config=TINY) as env:
        start = env.reset(seed=5)[0]["bev_semantics"]
        session = env.unwrapped.session
        session.process.kill()
        with pytest.raises(TimeoutError):
            env.step([0, 0])
        assert np.array_equal(env.reset(seed=5)[0]["bev_semantics"], start)
        pid = session.process.pid
    assert not is_alive(pid) and not session.address.path.parent.exists()


@pytest.mark.slow
@pytest.mark.posix
def test_the_stand_in_exits_when_its_parent_is_killed():
    code = f"""
import envcore, time
env = envcore.make({STAND_IN!r}); env.reset()
print(env.unwrapped.session.process.pid, env.unwrapped.session.address.path.parent, flush=True)
time.sleep(60)
"""
    with started(sys.executable, "-c", code, stdout=subprocess.PIPE) as parent:
        pid, folder = parent.stdout.readline().split()
    wait_until(lambda: not is_alive(pid))
    assert not Path(folder).exists()


@pytest.mark.slow
@pytest.mark.parametrize("context", ["fork", "spawn"])
@pytest.mark.posix
def test_inside_gymnasiums_async_batch(comm, standin, context):
    makers = [
        functools.partial(gymnasium.make, f"envcore:{CARL}", port=port, comm_dir=comm)
        for port in (1, 2)
    ]
    standin(1), standin(2, "--seed=1")
    envs = gymnasium.vector.AsyncVectorEnv(makers, context=context)
    envs.reset()
    results = [envs.step(np.ones((2, 2))) for _ in range(60)]
    envs.close()
    assert np.any([result[2] for result in results], axis=0).all() and not list(comm.iterdir())


@pytest.mark.slow
@pytest.mark.posix
@pytest.mark.long
def test_eight_stand_ins_under_random_kills(comm, standin):
    def start(port):
        return standin(port, f"--config={json.dumps(TINY)}")

    gc.collect()
    descriptors, rng = len(list(Path("/proc/self/fd").iterdir())), random.Random(0)
    processes = [start(port) for port in range(8)]
    envs = envcore.make_vec(
        CARL,
        8,
        ports=range(8),
        comm_dir=comm,
        config=TINY,
        on_failure="truncate",
        connect_timeout=120,
    )
    steps, ended = envs.reset()[1]["n_steps"], np.zeros(8, bool)
    was_failed, total, rejoined, deadline = ended, 0, 0, time.monotonic() + 400
    while total < 20_000 or was_failed.any():
        assert time.monotonic() < deadline
        if total < 20_000 and rng.random() < 0.005:
            victim = rng.randrange(8)
            processes[victim].kill(), processes[victim].wait(10)
            processes[victim] = start(victim)
        # A frame repeats its action's steering, which is different for every env and step.
        actions = np.array([[rng.uniform(-1, 1), 0.5] for _ in range(8)], np.float32)
        obs, _, terminated, truncated, info = envs.step(actions)
        failed = info["simulator_failed"]
        answered = ~ended & ~failed
        assert np.array_equal(obs["measurements"][answered, 0], actions[answered, 0])
        assert np.array_equal(info["n_steps"][~failed], np.where(ended, 0, steps + 1)[~failed])
        total, rejoined = total + answered.sum(), rejoined + (was_failed & ~failed).sum()
        steps, ended, was_failed = info["n_steps"], terminated | truncated, failed
    envs.close()
    assert rejoined >= 3 and not list(comm.iterdir())
    assert len(list(Path("/proc/self/fd").iterdir())) == descriptors


def killing_follower(envs, kills):
    """Kills env 0's simulator at some of its calls."""
    follower, calls = route_follower(envs), itertools.count()

    def act(obs):
        if next(calls) in kills:
            envs.unwrapped.sessions[0].process.kill()
        return follower(obs)

    return act


@pytest.mark.slow
@pytest.mark.parametrize("num_envs", [1, 2])
def test_a_killed_simulator_changes_no_score(num_envs):
    options = {"on_failure": "truncate", "max_episode_steps": 20, "config": TINY}
    calm, troubled = (
        envcore.evaluate(
            STAND_IN,
            killing_follower,
            episodes=6,
            num_envs=num_envs,
            options=options,
            policy_options={"kills": kills},
        )
        for kills in ([], [7, 50])
    )
    assert troubled.episodes == calm.episodes and calm.episodes[0]["return"] > 1


@pytest.mark.slow
@pytest.mark.posix
def test_a_simulator_that_stays_dead_takes_no_seeds(comm, standin):
    doomed, _ = standin(1), standin(2)
    calls = itertools.count()

    def make(envs):
        return lambda obs: (next(calls) == 3 and doomed.kill(), route_follower(envs)(obs))[1]

    options = {"ports": [1, 2], "comm_dir": comm, "on_failure": "truncate", "max_episode_steps": 9}
    result = envcore.evaluate(CARL, make, episodes=4, num_envs=2, options=options)
    assert [row["length"] for row in result.episodes] == [9] * 4


@pytest.mark.slow
def test_without_socket_files_the_stand_in_gives_the_same_episodes_over_tcp():
    code = f"""
    import socket
    vars(socket).pop("AF_UNIX", None)
    import envcore, envcore_carla
    print(envcore.evaluate({STAND_IN!r}, episodes=3, num_envs=2, max_steps=30).episodes)
    try:
        envcore.make({CARL!r})
    except envcore_carla.AddressError as error:
        print(error)
    """
    episodes, refusal = printed_by(code).splitlines()
    assert episodes == str(envcore.evaluate(STAND_IN, episodes=3, max_steps=30).episodes)
    assert 'endpoint="tcp://5555"' in refusal


@pytest.mark.slow
def test_a_stand_in_ends_with_the_process_that_started_it():
    code = """
    import os, socket, subprocess, sys
    silent = socket.create_server(("127.0.0.1", 0))
    endpoint = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
    words = ["-m", "envcore_carla", "standin", f"--endpoint={endpoint}"]
    subprocess.Popen([sys.executable, *words, f"--managed-by={os.getpid()}"], stdout=sys.stdout)
    """
    assert printed_by(code, timeout=120) == ""  # it holds the pipe open for as long as it lives
