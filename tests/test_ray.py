"""On a real local Ray."""

import json
import socket
import subprocess
import sys

import pytest
from processes import command, python, run, started, wait_until

import envcore
from envcore_pusht import load_demos

pytestmark = pytest.mark.slow

PUSHT = "pusht/PushT-v0"
KILLER = """
import os, pathlib
from envcore.evaluation.running.random_policy import random_policy

def policy(envs):
    inner = random_policy(envs)
    act = lambda obs: inner(obs)
    def reset(rows, seeds):
        assert os.environ["RAY_USAGE_STATS_ENABLED"] == "0"
        if 9 in seeds and not pathlib.Path("killed").exists():
            pathlib.Path("killed").touch()
            os.kill(os.getpid(), 9)
        inner.reset(rows, seeds)
    act.reset = reset
    return act
"""


def test_same_episodes_from_one_env_sixteen_and_two_workers_of_which_one_is_killed(tmp_path):
    (tmp_path / "killer.py").write_text(KILLER)
    flags = [
        "--policy=killer.py:policy",
        "--episodes=24",
        "--num-envs=3",
        "--ray=local",
        "--workers=2",
        "--out=run",
    ]
    python("-m", "envcore", "run", PUSHT, *flags, cwd=tmp_path)
    assert (tmp_path / "killed").exists()
    rows = [json.loads(line) for line in (tmp_path / "run/episodes.jsonl").read_text().splitlines()]
    assert rows == envcore.evaluate(PUSHT, episodes=24, num_envs=1).episodes
    assert rows == envcore.evaluate(PUSHT, episodes=24, num_envs=16).episodes


def test_an_address_where_nothing_listens():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(TimeoutError, match="Cannot reach Ray"):
            envcore.evaluate(PUSHT, ray=f"127.0.0.1:{unused.getsockname()[1]}")


def test_an_address_that_never_answers():
    code = """
import socket, sys
from envcore.cli.main import main
from envcore.toolkit import cluster
cluster.JOIN_SECONDS = 3
with socket.create_server(("127.0.0.1", 0)) as silent:
    sys.exit(main(["run", "CartPole-v1", "--ray", f"127.0.0.1:{silent.getsockname()[1]}"]))
"""
    assert "did not answer within 3 s" in python("-c", code, exits=1).stderr


CLUSTER = """
import socket, subprocess, sys, time, ray
address = ray.init("local", num_cpus=2, include_dashboard=False).address_info["gcs_address"]
with socket.create_server(("127.0.0.1", 0)) as free:
    port = free.getsockname()[1]
flags = ["--host=127.0.0.1", f"--port={port}", f"--address={address}", "--mode=legacy"]
server = subprocess.Popen([sys.executable, "-m", "ray.util.client.server", *flags], stdout=2)
try:
    while server.poll() is None and socket.socket().connect_ex(("127.0.0.1", port)):
        time.sleep(0.2)
    open("addresses", "w").write(f"{address} ray://127.0.0.1:{port}\\n")
    sys.stdin.read()
finally:
    server.kill()
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """One cluster for the tests that join one: its address from inside, and from outside."""
    written = tmp_path_factory.mktemp("cluster") / "addresses"
    keywords = {"env": {"RAY_USAGE_STATS_ENABLED": "0"}, "stdin": subprocess.PIPE}
    with started(sys.executable, "-c", CLUSTER, cwd=written.parent, **keywords) as head:
        wait_until(lambda: written.exists() and written.read_text().endswith("\n"), 300)
        yield dict(zip(("inside", "outside"), written.read_text().split(), strict=True))
        head.communicate(timeout=120)


@pytest.mark.parametrize("side", ["inside", "outside"])
def test_joining_a_cluster(cluster, side):
    done = python("-m", "envcore", "run", "CartPole-v1", "--json", "--ray", cluster[side])
    assert json.loads(done.stdout)["metrics"] == envcore.evaluate("CartPole-v1").summary["metrics"]


def test_a_sweep_on_ray(tmp_path, cluster):
    flags = ["--sweep=option.g=5,10", "--max-steps=9", "--ray", cluster["inside"], "--json"]
    done = python("-m", "envcore", "run", "Pendulum-v1", *flags, "--out=grid", cwd=tmp_path)
    here = envcore.evaluate("Pendulum-v1", options={"g": 10}, max_steps=9).summary
    assert json.loads(done.stdout)["runs"][1]["mean"] == here["metrics"]["return"]["mean"]


def test_generating_on_ray_gives_the_same_store(tmp_path, cluster):
    flags = ["--episodes=2", "--size=32", '--option=vary=["block_shape"]']
    run(command("envcore-pusht"), "generate", tmp_path / "here", *flags)
    run(command("envcore-pusht"), "generate", tmp_path / "ray", *flags, "--ray", cluster["inside"])
    here, on_ray = (load_demos(tmp_path / name, images=True) for name in ("here", "ray"))
    assert len(here) == 2 and here[0].img.shape[1:] == (32, 32, 3)
    for one, other in zip(here, on_ray, strict=True):
        assert (one.state == other.state).all() and (one.img == other.img).all()
