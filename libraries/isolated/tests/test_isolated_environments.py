"""Environments that uv really builds, with what pip's settings name."""

import contextlib
import functools
import http.server
import os
import socket
import ssl
import subprocess
import sys
import threading
import zipfile

import processes
import pytest
from processes import command

import envcore
from envcore.isolated.package_sources import users_sources
from envcore.testing import run_kit
from envcore.toolkit.cache import cache_folder

pytestmark = [pytest.mark.posix, pytest.mark.slow]

ID, OLD = "isolated/Env-v0", ["gymnasium==0.29.1", "numpy<2", "pygame"]


def prepare(*requires):
    options = ["--option=id=CartPole-v1", f"--option=requires={list(requires)}"]
    return [command("envcore"), "prepare", ID, *options]


def write_wheel(folder, version=1):
    folder.mkdir(parents=True, exist_ok=True)
    name = f"only_here-{version}"
    with zipfile.ZipFile(folder / f"{name}-py3-none-any.whl", "w") as wheel:
        metadata = f"Metadata-Version: 2.1\nName: only-here\nVersion: {version}\n"
        wheel.writestr(f"{name}.dist-info/METADATA", metadata)
        wheel.writestr(f"{name}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{name}.dist-info/RECORD", "")


@contextlib.contextmanager
def index_in(folder, certificate=None):
    """Yield the address of an index that has versions 1 and 2 of `only-here`."""
    for version in (1, 2):
        write_wheel(folder / "index/only-here", version)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder / "index")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http{'s' * bool(certificate)}://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    """An empty cache of ours, which shares uv's downloads with the other tests."""
    monkeypatch.setenv("UV_CACHE_DIR", str(cache_folder() / "uv"))
    monkeypatch.setenv("ENVCORE_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


def version_installed_for(*requires):
    with envcore.make(ID, id="CartPole-v1", requires=requires) as env:
        return env.unwrapped.worker_versions.get("only-here")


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


@pytest.mark.parametrize("file", ["config/uv/uv.toml", "pyproject.toml"])
def test_uvs_settings_replace_no_pin_but_name_their_index(file, own_cache, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    (own := tmp_path / "config/uv/uv.toml").parent.mkdir(parents=True)
    head = "[tool.uv]\n" * (file == "pyproject.toml")
    (tmp_path / file).write_text(f'{head}override-dependencies = ["only-here==2"]\n')
    with index_in(tmp_path) as index:
        with own.open("a") as settings:
            settings.write(f'[[index]]\nname = "mine"\nurl = "{index}"\n')
        monkeypatch.delenv("UV_INDEX", raising=False)
        assert version_installed_for("only-here==1") == "1"


@pytest.mark.parametrize("setting", ["quiet = 1", "quiet = 3", "user = true", "verbose = 2"])
def test_no_setting_of_pips_loses_its_index(setting, tmp_path, monkeypatch):
    (file := tmp_path / "pip.conf").write_text(f"[global]\n{setting}\nindex-url = http://mine/a\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(file))
    monkeypatch.delenv("PIP_INDEX_URL", raising=False)
    assert users_sources()["index-url"] == ["http://mine/a"]


def test_a_certificate_that_only_requests_is_told_of_and_an_index_that_is_down(
    own_cache, tmp_path, monkeypatch, capsys
):
    key, leaf = tmp_path / "key.pem", tmp_path / "leaf.pem"
    new = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"]
    processes.run(*new, "-subj", "/CN=ours", "-keyout", "ca.key", "-out", "ca.pem")
    limits = ["subjectAltName=IP:127.0.0.1", "basicConstraints=CA:FALSE"]
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", *(w for one in limits for w in ("-addext", one))]
    processes.run(*new, "-subj", "/CN=leaf", *signed, "-keyout", key, "-out", leaf)
    usual = ssl.get_default_verify_paths().cafile
    monkeypatch.setenv("SSL_CERT_FILE", os.environ.get("SSL_CERT_FILE", usual))
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", "ca.pem")
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    with index_in(tmp_path, (leaf, key)) as index, socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        down = f"http://me:SECRET@127.0.0.1:{unused.getsockname()[1]}/simple"
        monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"{down} {index}")
        monkeypatch.setenv("PIP_FIND_LINKS", f"{down}/links")
        assert version_installed_for("only-here") == "2"
    said = capsys.readouterr().err
    assert said.count("does not answer") == 2 and "SECRET" not in said


def test_a_token_is_never_stored_and_nothing_is_written_to_the_home(tmp_path):
    variables = dict.fromkeys(["XDG_CACHE_HOME", "UV_CACHE_DIR"])
    variables |= {"ENVCORE_CACHE": tmp_path / "cache", "HOME": "/dev/null/home"}
    with index_in(tmp_path) as index:
        wheel = f"{index}/only-here/only_here-1-py3-none-any.whl?token=SECRET1"
        wheel = wheel.replace("//", "//me:SECRET2@")
        for requires in ([f"only-here @ {wheel}"], []):
            assert "SECRET" not in processes.run(*prepare(*requires), env=variables).stderr
    assert processes.run("grep", "-rlE", "SECRET[12]", tmp_path / "cache", exits=1).stdout == ""


PROJECT = """
[project]
name = "sim"
version = "1"
dependencies = {}
optional-dependencies.more = []
[tool.setuptools]
packages = ["sim"]
"""
SIM = """
import gymnasium
gymnasium.register("Sim-v0", gymnasium.spec("Pendulum-v1").entry_point, max_episode_steps={})
"""


@pytest.mark.parametrize("form", ["./sim", "./sim[more]", "sim[more] @ {}"])
def test_a_clone_in_the_current_folder_is_run_as_it_is_now(form, own_cache, tmp_path, monkeypatch):
    (clone := tmp_path / "sim/sim").mkdir(parents=True)
    write_wheel(tmp_path / "wheels")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "wheels"))
    for limit, pins in ((5, []), (60, []), (60, ["only-here==1"])):
        (clone / "__init__.py").write_text(SIM.format(limit))
        (clone.parent / "pyproject.toml").write_text(PROJECT.format(pins))
        with envcore.make(
            ID, id="sim:Sim-v0", requires=[form.format(clone.parent.as_uri())]
        ) as env:
            assert env.spec.max_episode_steps == limit
            assert ("only-here" in env.unwrapped.worker_versions) == bool(pins)


OLD_ENV = """
import gym
gym.register("Old-v0", "gym.envs.classic_control:CartPoleEnv", max_episode_steps=9)
"""


def test_an_env_of_the_old_gym_gets_a_remedy_that_works(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "old.py").write_text(OLD_ENV)
    requires = ["gym==0.26.2", "numpy<2", "shimmy"]
    with pytest.raises(envcore.OptionError, match=r'id=shimmy:GymV26Environment-v0.*"old:Old-v0"'):
        envcore.make(ID, id="old:Old-v0", requires=requires)
    remedy = {"id": "shimmy:GymV26Environment-v0", "kwargs": {"env_id": "old:Old-v0"}}
    with envcore.make(ID, requires=requires, **remedy) as env:
        assert env.reset(seed=0)[0].shape == (4,) and env.step(0)[1] == 1
