"""Environments that uv really builds, with what pip's settings name."""

import functools
import http.server
import subprocess
import sys
import threading
import zipfile

import processes
import pytest
from processes import command

import envcore
from envcore.testing import run_kit

pytestmark = [pytest.mark.posix, pytest.mark.slow]

ID, OLD = "isolated/Env-v0", ["gymnasium==0.29.1", "numpy<2", "pygame"]


def prepare(*requires):
    options = ["--option=id=CartPole-v1", f"--option=requires={list(requires)}"]
    return [command("envcore"), "prepare", ID, *options]


def write_wheel(folder):
    folder.mkdir()
    with zipfile.ZipFile(folder / "only_here-1-py3-none-any.whl", "w") as wheel:
        metadata = "Metadata-Version: 2.1\nName: only-here\nVersion: 1\n"
        wheel.writestr("only_here-1.dist-info/METADATA", metadata)
        wheel.writestr("only_here-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("only_here-1.dist-info/RECORD", "")


@pytest.mark.long
def test_an_env_on_gymnasium_0_29_and_numpy_1_passes_the_kit():
    options = {"id": "Pendulum-v1", "requires": OLD}
    with envcore.make(ID, **options) as env:
        versions = env.unwrapped.worker_versions
    assert versions["gymnasium"] == "0.29.1" and versions["numpy"].startswith("1.")
    assert {one.status for one in run_kit(ID, options=options)} == {"passed"}


def test_a_killed_build_leaves_nothing_and_two_at_once_build_once(tmp_path):
    """The first build is held up by a server that pip's settings name, and killed there."""
    write_wheel(tmp_path / "wheels")
    is_asked, may_answer = threading.Event(), threading.Event()

    class Wheels(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            is_asked.set()
            may_answer.wait(600)
            super().do_GET()

    handler = functools.partial(Wheels, directory=tmp_path / "wheels")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = {
            "ENVCORE_CACHE": tmp_path,
            "PIP_FIND_LINKS": f"http://127.0.0.1:{server.server_port}",
        }
        words, home = prepare("only-here"), tmp_path / "environments"
        with processes.started(*words, env=env) as first:
            processes.wait_until(lambda: is_asked.is_set() or first.poll() is not None, 600)
            assert is_asked.is_set()
        may_answer.set()
        assert list(home.glob("[!.]*")) == []
        start = functools.partial(processes.started, *words, env=env, stderr=subprocess.PIPE)
        with start() as one, start() as other:
            said = [child.communicate(timeout=900)[1] for child in (one, other)]
        server.shutdown()
    assert one.returncode == other.returncode == 0, said
    assert "".join(said).count("Installing only-here") == 1 and "only-here==1" in "".join(said)
    (built,) = (path for path in home.iterdir() if path.is_dir())
    assert processes.run(*words, env=env | {"PIP_NO_INDEX": 1}).stderr == ""
    others = "brax,playground,pusht,carla,policies"
    listed = processes.run(
        command("envcore"), "doctor", env=env | {"ENVCORE_DISABLE_PLUGINS": others}
    )
    assert f"{built}: " in listed.stdout and " MB, for only-here" in listed.stdout


def test_requirements_that_cannot_be_met_get_uvs_reason(tmp_path):
    done = processes.run(*prepare("numpy<2", "numpy>2"), env={"ENVCORE_CACHE": tmp_path}, exits=1)
    (error,) = (line for line in done.stderr.splitlines() if not line.startswith("Installing"))
    assert "unsatisfiable" in error and "numpy<2" in error
    assert not any(path.is_dir() for path in (tmp_path / "environments").iterdir())


def test_a_path_in_pythonpath_does_not_replace_a_pin(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", ":".join(filter(None, sys.path)))
    with envcore.make(ID, id="CartPole-v1", requires=OLD) as env:
        assert env.unwrapped.worker_versions["gymnasium"] == "0.29.1"
