"""Policy servers: our client against scripted servers, and against `envcore-policies serve`."""

import contextlib
import functools
import http.server
import json
import os
import socket
import subprocess
import threading
import urllib.request
from pathlib import Path

import msgpack
import numpy as np
import processes
import pytest
from hypothesis import given
from hypothesis.extra import numpy as arrays
from policy_helpers import DRIFT, WEIGHTS, linear, returns, save_network
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect
from websockets.sync.server import serve

import envcore
from envcore.cli.main import main
from envcore_policies import wire

scored = functools.partial(envcore.evaluate, DRIFT, episodes=3)
HERE = Path(__file__).parent
STATELESS = wire.pack({"stateless": True})


def chunk_for(obs):
    return wire.pack({"actions": np.tile(obs["observation/state"] @ WEIGHTS, (4, 1))})


@contextlib.contextmanager
def scripted(answer=lambda obs, count, connection: chunk_for(obs), greeting=STATELESS):
    """Yield an address and a log. `answer` may also close the connection, or give `None`."""
    log = {"asked": [], "headers": [], "closed": 0}

    def talk(connection):
        log["headers"].append(connection.request.headers)
        with contextlib.suppress(ConnectionClosed):
            if greeting is not None:
                connection.send(greeting)
            for message in connection:
                log["asked"].append(obs := wire.unpack(message))
                if (reply := answer(obs, len(log["asked"]), connection)) is not None:
                    connection.send(reply)
        log["closed"] += 1

    with serve(talk, "127.0.0.1", 0, compression=None, close_timeout=1) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"ws://127.0.0.1:{server.socket.getsockname()[1]}", log


@given(
    arrays.arrays(
        arrays.floating_dtypes() | arrays.integer_dtypes(),
        arrays.array_shapes(min_dims=0, min_side=0),
    )
)
def test_arrays_cross_the_wire_unchanged(array):
    back = wire.unpack(wire.pack({"a": array}))["a"]
    assert (back.dtype, back.shape, back.tobytes()) == (array.dtype, array.shape, array.tobytes())


def test_chunks_feed_action_steps_and_only_running_episodes_are_asked():
    def held(envs):
        return lambda obs: np.stack([obs @ WEIGHTS] * 2, axis=1)

    with scripted() as (address, log):
        found = scored(address, num_envs=2, action_steps=2, policy_options={"prompt": "push"})
        processes.wait_until(lambda: log["closed"] == 1)
    assert returns(found) == pytest.approx(returns(scored(held, action_steps=2)), abs=1e-5)
    assert len(log["asked"]) == 9 and list(log["asked"][0]) == ["observation/state", "prompt"]


def test_a_dicts_keys_have_usual_names_unless_they_are_mapped():
    options = {"keys": {"a": 1, "state": 3}}
    with scripted() as (address, log):
        scored(address, options=options)
        scored(
            address, options={"keys": {"b": 3}}, policy_options={"keys": {"observation/state": "b"}}
        )
        with pytest.raises(envcore.PolicyError, match="Did you mean 'state'"):
            scored(address, options=options, policy_options={"keys": {"x": "stat"}})
    assert list(log["asked"][0]) == ["observation/a", "observation/state"]
    assert list(log["asked"][-1]) == ["observation/state"]


def test_a_dropped_connection_is_opened_again():
    def drops(obs, count, connection):
        return connection.close() if count == 4 else chunk_for(obs)

    with scripted(drops) as (address, log):
        assert returns(scored(address)) == pytest.approx(returns(scored(linear)), abs=1e-5)
    assert len(log["headers"]) == 2


OBJECTS = {b"__ndarray__": True, b"data": bytes(16), b"dtype": "|O", b"shape": (1, 2)}
MISHAPS = {
    "gave no answer in 2 s": lambda connection: None,
    "not back after 1 attempt": lambda connection: connection.close(),
    "reported an error:\nZeroDivisionError": lambda connection: "ZeroDivisionError",
    "not of openpi's protocol": lambda connection: b"\xc1 nonsense",
    "array of the type object": lambda connection: msgpack.packb({"actions": OBJECTS}),
    "too large": lambda connection: bytes(2000),
    "has no actions": lambda connection: wire.pack({"action": np.ones((1, 2))}),
    "not an array of numbers": lambda connection: wire.pack({"actions": [[1, 2], [3]]}),
    r"shape \(1, 7\), not \(horizon, 2\)": lambda connection: wire.pack(
        {"actions": np.ones((1, 7))}
    ),
    "gave 0 action": lambda connection: wire.pack({"actions": np.ones((0, 2))}),
}


@pytest.mark.parametrize("message", MISHAPS)
def test_a_server_that_goes_wrong_gives_an_error_and_finished_episodes_stay(
    message, tmp_path, monkeypatch
):
    monkeypatch.setattr(wire, "LARGEST_MESSAGE", 1000)

    def spoils(obs, count, connection):
        return chunk_for(obs) if count <= 7 else MISHAPS[message](connection)

    options = {"timeout": 2 if "no answer" in message else 60, "reconnects": 1}
    with (
        scripted(spoils) as (address, _),
        pytest.raises(envcore.PolicyError, match=f"seed 1: .*{message}"),
    ):
        scored(address, num_envs=1, policy_options=options, out=tmp_path)
    assert [
        json.loads(line)["seed"] for line in (tmp_path / "episodes.jsonl").read_text().splitlines()
    ] == [0]


def remembering():
    """An answer that is the sum of the last two observations' actions, whoever sent them."""
    seen = [np.zeros(3)]

    def answer(obs, count, connection):
        seen.append(obs["observation/state"])
        return chunk_for({"observation/state": seen[-1] + seen[-2]})

    return scripted(answer, wire.pack({}))


def test_a_server_that_may_remember_gets_one_episode_at_a_time():
    with remembering() as (address, _):
        alone = scored(address, num_envs=1)
    with remembering() as (address, log), pytest.warns(UserWarning, match="stateless=true"):
        assert scored(address).episodes == alone.episodes
        for parallel in ({"num_envs": 2}, {"ray": "local"}):
            with pytest.raises(envcore.OptionError, match=r"stateless=true\. Otherwise leave out"):
                scored(address, **parallel)
        with envcore.open_policy(address) as factory, pytest.raises(envcore.OptionError):
            factory(envcore.make_vec(DRIFT, 2))
        assert len(log["asked"]) == 18
        assert returns(scored(address, policy_options={"stateless": True})) != returns(alone)
    with scripted() as (address, _), pytest.raises(envcore.OptionError, match="may remember"):
        scored(address, num_envs=2, policy_options={"stateless": False})


def test_saying_stateless_does_not_stop_a_run_from_going_on_but_unsaying_it_does(tmp_path):
    with scripted(greeting=wire.pack({})) as (address, _):

        def run(folder, episodes, num_envs=None, **options):
            given = {"episodes": episodes, "num_envs": num_envs, "out": tmp_path / folder}
            return scored(address, policy_options={"version": "1", **options}, **given)

        run("a", 2, 1), run("b", 2, stateless=True)
        assert run("a", 5, stateless=True, timeout=60).reused == 2
        with pytest.raises(envcore.DataError, match="side by side"):
            run("b", 3, 1)
    settings = json.loads((file := tmp_path / "b/settings.json").read_text())
    file.write_text(json.dumps(settings | {"format_version": 3}))
    with pytest.warns(UserWarning) as caught:
        envcore.compare([tmp_path / "a", tmp_path / "b"])
    assert "If that server remembers" in str(caught[0].message)


@pytest.mark.parametrize("greeting", [None, '{"type": "hello"}', b"\xc1"])
def test_a_server_of_another_protocol_is_named_as_such(greeting):
    """The first is vla-eval's, which waits for the client to greet."""
    with scripted(greeting=greeting) as (address, _):
        options = {"connect_timeout": 60 if greeting else 3}
        with pytest.raises(envcore.PolicyError, match=r"only openpi's protocol.*vla-eval"):
            scored(address, policy_options=options)


def test_a_server_that_has_no_websockets_is_named_as_such():
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        with pytest.raises(envcore.PolicyError, match="only openpi's protocol"):
            scored(f"ws://127.0.0.1:{server.server_port}")


def test_connecting_has_a_timeout():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"ws://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(envcore.PolicyError, match="cannot be reached"):
            scored(address, policy_options={"connect_timeout": 0.2})
    with pytest.raises(envcore.PolicyError, match="cannot be reached"):
        scored(address)


def test_the_key_is_sent_and_never_shown_or_stored(tmp_path, monkeypatch):
    monkeypatch.setenv("ENVCORE_POLICY_KEY", "s3cret")

    def echoes(obs, count, connection):
        return chunk_for(obs) if count <= 18 else "Bad key s3cret"

    with scripted(echoes) as (address, log):
        scored(address, out=tmp_path)
        for source, options in [
            (address, {}),
            (address, {"key_variable": "s3cret"}),
            (address.replace("//", "//me:s3cret@"), {}),
        ]:
            with pytest.raises(envcore.EnvcoreError) as caught:
                scored(source, policy_options=options)
            assert "s3cret" not in str(caught.value)
    assert log["headers"][0]["Authorization"] == "Api-Key s3cret"
    assert not any(b"s3cret" in file.read_bytes() for file in tmp_path.iterdir())


def test_a_run_is_resumed_only_under_an_equal_version(tmp_path, capsys):
    with scripted() as (address, _):

        def run(folder, *words):
            code = main(
                ["run", DRIFT, "--policy", address, "--out", str(tmp_path / folder), *words]
            )
            return code, "".join(capsys.readouterr())

        assert run("none")[0] == 0 and "version=" in run("none")[1]
        assert run("one", "--policy-option", "version=1.10")[0] == 0
        assert "reused: 32" in run("one", "--policy-option", "version=1.10")[1]
        assert "'1.10'}, not {'version': '1.1'}" in run("one", "--policy-option", "version=1.1")[1]
        assert "version=1.10: 32" in run("both", "--sweep", "policy.version=1.1,1.10")[1]
        with pytest.raises(envcore.PolicyError, match="as text"):
            scored(address, policy_options={"version": 1.10})


def serving(policy, *words, **variables):
    paths = os.pathsep.join(filter(None, [str(HERE), os.environ.get("PYTHONPATH")]))
    command = [
        processes.command("envcore-policies"),
        "serve",
        policy,
        "--env",
        DRIFT,
        "--port=0",
        *words,
    ]
    return command, {"PYTHONPATH": paths, **variables}


@pytest.mark.slow
def test_serve_answers_on_the_loopback_outlives_bad_clients_and_a_kill_is_noticed(
    tmp_path, monkeypatch
):
    command, variables = serving(save_network(tmp_path / "a.onnx"), ENVCORE_POLICY_KEY="k")
    with processes.started(*command, env=variables, stdout=subprocess.PIPE) as server:
        address = server.stdout.readline().split()[-1]
        assert address.startswith("ws://127.0.0.1:")
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        assert direct.open(f"http{address[2:]}/healthz", timeout=60).read() == b"OK\n"
        with pytest.raises(envcore.PolicyError, match="HTTP 401"):
            scored(address)
        monkeypatch.setenv("ENVCORE_POLICY_KEY", "k")
        with connect(address, additional_headers={"Authorization": "Api-Key k"}, proxy=None) as bad:
            assert wire.unpack(bad.recv(60))["stateless"] is True
            bad.send(wire.pack({"observation/state": np.ones(5)}))
            assert "shape (3,)" in bad.recv(60)
        assert returns(scored(address)) == pytest.approx(returns(scored(linear)), abs=1e-5)
        with envcore.open_policy(address) as factory:
            envs = envcore.make_vec(DRIFT, 1)
            policy = factory(envs, reconnects=1)
            server.kill(), server.wait(60)
            with pytest.raises(envcore.PolicyError, match="went away"):
                policy(envs.reset(seed=0)[0])


@pytest.mark.slow
def test_serve_gives_whole_chunks_and_refuses_a_history(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import numpy as np\n"
        "def chunks(envs): return lambda obs: np.ones((1, 5, 2))\n"
        "def stacks(envs, obs_steps=2): return print\n"
        "class remembers:\n"
        "    __init__ = __call__ = reset = lambda *_: None\n"
    )
    for name in ("stacks", "remembers"):
        command, variables = serving(f"{tmp_path}/mine.py:{name}")
        assert "no history" in processes.run(*command, env=variables, exits=1).stderr
    command, variables = serving(f"{tmp_path}/mine.py:chunks")
    with (
        processes.started(*command, env=variables, stdout=subprocess.PIPE) as server,
        pytest.warns(UserWarning, match="one at a time"),
    ):  # a function may have a memory
        found = scored(server.stdout.readline().split()[-1], action_steps=5)
    assert returns(found) == [18] * 3


def test_keys_reach_and_build_nested_dicts():
    options = {"keys": {"eyes": {"top": 2, "hand": 4}, "state": 3}}
    keys = {"observation/state": "state", "all": "eyes", "images": {"high": "eyes/top"}}
    with scripted() as (address, log):
        scored(address, options=options, policy_options={"keys": keys})
    message = log["asked"][0]
    assert {key: part.shape for key, part in message["all"].items()} == {"top": (2,), "hand": (4,)}
    assert message["images"]["high"].tolist() == message["all"]["top"].tolist()


def test_a_token_in_the_address_is_sent_and_never_shown_or_stored(tmp_path, capsys):
    paths = []

    def answer(obs, count, connection):
        paths.append(connection.request.path)
        return chunk_for(obs)

    with scripted(answer) as (address, _):
        words = ["run", DRIFT, f"--policy={address}/?token=SECRET", "--policy-option=version=1"]
        assert [main([*words, f"--out={tmp_path}", "--episodes=2"]) for _ in range(2)] == [0, 0]
    assert main(words) == 1 and paths[0] == "/?token=SECRET"
    stored = "".join(file.read_text() for file in tmp_path.iterdir())
    assert "SECRET" not in stored + "".join(capsys.readouterr())


@pytest.mark.slow
def test_serve_passes_each_prompt_on_and_needs_a_key_beyond_the_loopback(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import numpy as np\n"
        "def make(envs, prompt='x'): return lambda obs: np.full((1, 2), len(prompt))\n"
    )
    command, variables = serving(f"{tmp_path}/mine.py:make")
    refused = processes.run(*command, "--host=0.0.0.0", env=variables, exits=1, timeout=120)
    assert "Set ENVCORE_POLICY_KEY" in refused.stderr
    with processes.started(*command, env=variables, stdout=subprocess.PIPE) as server:
        address = server.stdout.readline().split()[-1]
        for prompt, total in (("push", 72), (None, 18), ("go", 36)):
            assert returns(scored(address, policy_options={"prompt": prompt})) == [total] * 3
