"""ONNX files as policies."""

import functools

import numpy as np
import onnxruntime
import pytest
from onnx.helper import make_node
from policy_helpers import DRIFT, WEIGHTS, linear, returns, save_network

import envcore

scored = functools.partial(envcore.evaluate, DRIFT, episodes=5)


@pytest.fixture
def rows_per_call(monkeypatch):
    sizes, run = [], onnxruntime.InferenceSession.run

    def counting(self, names, feed):
        sizes.append(len(feed["obs"]))
        return run(self, names, feed)

    monkeypatch.setattr(onnxruntime.InferenceSession, "run", counting)
    return sizes


@pytest.mark.parametrize("batch", [1, "n"])
def test_it_gives_the_networks_actions_in_one_call_per_step(batch, tmp_path, rows_per_call):
    file = save_network(tmp_path / "a.onnx", None, {"obs": [batch, 3]}, {"out": [batch, 2]})
    assert returns(scored(file)) == pytest.approx(returns(scored(linear)), abs=1e-5)
    assert rows_per_call[-5:] == [5] * 5


@pytest.mark.parametrize("kind", ["mixes rows", "reshapes to one", "has no batch axis"])
def test_a_network_that_cannot_be_batched_runs_row_by_row(kind, tmp_path):
    first = {
        "mixes rows": make_node("ReduceMean", ["obs"], ["one"], axes=[0]),
        "reshapes to one": make_node("Reshape", ["obs", "shape"], ["one"]),
        "has no batch axis": make_node("Identity", ["obs"], ["one"]),
    }[kind]
    shapes = ({"obs": [3]}, {"out": [2]}) if kind == "has no batch axis" else (None, None)
    nodes = [first, make_node("MatMul", ["one", "w"], ["out"])]
    file = save_network(
        tmp_path / "a.onnx", nodes, *shapes, {"w": WEIGHTS, "shape": np.int64([1, 3])}
    )
    assert returns(scored(str(file))) == pytest.approx(returns(scored(linear)), abs=1e-5)


def test_of_a_dict_it_gets_the_key_that_fits(tmp_path):
    file = save_network(tmp_path / "a.onnx")
    for keys, chosen in [({"a": 4, "b": 3}, {}), ({"a": 3, "b": 3}, {"obs_key": "b"})]:
        expected = scored(linear, options={"keys": keys}, policy_options={"key": "b"})
        found = scored(file, options={"keys": keys}, policy_options=chosen)
        assert returns(found) == pytest.approx(returns(expected), abs=1e-5)
    for keys, message in [({"a": 3, "b": 3}, "obs_key"), ({"a": 4, "b": 5}, "a has 4.*b has 5")]:
        with pytest.raises(envcore.PolicyError, match=f"takes 3 .*{message}"):
            scored(file, options={"keys": keys})


def test_a_history_goes_in_and_a_chunk_comes_out(tmp_path):
    nodes = [make_node("MatMul", ["obs", "w"], ["out"])]
    file = save_network(tmp_path / "a.onnx", nodes, {"obs": [1, 2, 3]}, {"out": [1, 2, 2]})
    found, expected = (scored(one, obs_steps=2, action_steps=2) for one in (file, linear))
    assert returns(found) == pytest.approx(returns(expected), abs=1e-5)


def test_a_missing_cut_or_mismatched_file_is_named(tmp_path):
    whole = save_network(tmp_path / "whole.onnx").read_bytes()
    for size in range(0, len(whole), 7):
        (tmp_path / "cut.onnx").write_bytes(whole[:size])
        with pytest.raises(envcore.PolicyError, match=r"cut\.onnx as an ONNX network.*cut off"):
            scored(tmp_path / "cut.onnx")
    wide = {"outputs": {"out": [1, 4]}, "weights": {"w": np.ones((3, 4), np.float32)}}
    for file, options, message in [
        (tmp_path / "absent.onnx", {}, "There is no file"),
        ("C:\\runs\\go1.onnx", {}, "There is no file"),
        (save_network(tmp_path / "wide.onnx", **wide), {}, "out has 4 number"),
        (save_network(tmp_path / "in.onnx", inputs={"obs": [1, 5]}), {}, "takes 5 .* observes 3"),
        (
            save_network(tmp_path / "r.onnx", inputs={"obs": [1, 3], "h_in": [1, 1, 8]}),
            {},
            "recurrent",
        ),
        (save_network(tmp_path / "b.onnx", inputs={"obs": [8, 3]}), {}, "fixed batch of 8"),
        (tmp_path / "whole.onnx", {"obskey": "a"}, "Did you mean 'obs_key'"),
    ]:
        with pytest.raises(envcore.PolicyError, match=message):
            scored(file, policy_options=options)


def test_a_changed_network_is_never_resumed_even_if_its_weights_lie_beside_it(tmp_path):
    beside = {"save_as_external_data": True, "location": "weights.data", "size_threshold": 0}
    file = save_network(tmp_path / "a.onnx", **beside)
    first = scored(file, out=tmp_path / "run")
    assert returns(first) == pytest.approx(returns(scored(linear)), abs=1e-5)
    assert "onnxruntime" in first.summary["versions"]
    assert scored(str(file), out=tmp_path / "run").reused == 5
    (tmp_path / "weights.data").write_bytes((2 * WEIGHTS).tobytes())
    with pytest.raises(envcore.DataError, match=r"weights\.data .* has changed"):
        scored(file, out=tmp_path / "run")
    (tmp_path / "weights.data").unlink()
    with pytest.raises(envcore.PolicyError, match=r"no file .*weights\.data"):
        scored(file)


def test_on_an_outside_id_actions_are_clipped_unless_the_option_says_otherwise(tmp_path):
    file, options = save_network(tmp_path / "a.onnx"), {"bound": 0.5}
    for rule, bounded in [
        (None, lambda found: found.clip(-0.5, 0.5)),
        ("scale", lambda found: 0.5 * found.clip(-1, 1)),
        ("raw", lambda found: found),
    ]:
        expected = scored(lambda _, f=bounded: lambda obs: f(obs @ WEIGHTS), options=options)
        found = scored(file, options=options, policy_options={"actions": rule})
        assert returns(found) == pytest.approx(returns(expected), abs=1e-5)


def test_a_tanh_is_refused_where_the_bounds_are_not_its_own(tmp_path):
    nodes = [
        make_node("MatMul", ["obs", "w"], ["wide"]),
        make_node("Tanh", ["wide"], ["squashed"]),
        make_node("Identity", ["squashed"], ["out"]),
    ]
    file = save_network(tmp_path / "a.onnx", nodes)
    with pytest.raises(envcore.PolicyError, match=r"Tanh.*option actions"):
        scored(file)
    unit, scaled = (
        scored(file, options={"bound": 1}),
        scored(file, policy_options={"actions": "scale"}),
    )
    assert returns(scaled) == pytest.approx(9 * np.array(returns(unit)), abs=1e-4)


def test_on_discrete_actions_the_logits_win_over_the_value(tmp_path):
    weights = {"w": np.float32([[0, 0], [0, 0], [-1, 1], [-1, 1]]), "v": np.zeros((4, 1), "f")}
    nodes = [make_node("MatMul", ["obs", "w"], ["7"]), make_node("MatMul", ["obs", "v"], ["8"])]
    file = save_network(
        tmp_path / "a.onnx", nodes, {"obs": [1, 4]}, {"7": [1, 2], "8": [1]}, weights
    )
    expected = envcore.evaluate(
        "CartPole-v1", lambda _: lambda obs: obs[:, 2:].sum(1) > 0, episodes=3
    )
    assert envcore.evaluate("CartPole-v1", file, episodes=3).episodes == expected.episodes
    weights["w"] = np.zeros((4, 3), "f")
    file = save_network(
        tmp_path / "b.onnx", nodes, {"obs": [1, 4]}, {"7": [1, 3], "8": [1]}, weights
    )
    with pytest.raises(envcore.PolicyError, match=r"Discrete.2.*7 has 3"):
        envcore.evaluate("CartPole-v1", file)


def test_a_nested_picture_gets_its_channels_first(tmp_path):
    weights = {"w": np.random.default_rng(0).normal(0, 0.1, (60, 2)).astype("f")}
    nodes = [make_node("Flatten", ["obs"], ["flat"]), make_node("MatMul", ["flat", "w"], ["out"])]
    file = save_network(tmp_path / "a.onnx", nodes, {"obs": [1, 3, 4, 5]}, weights=weights)

    def theirs(envs):
        return lambda obs: obs["eyes"]["top"].transpose(0, 3, 1, 2).reshape(-1, 60) @ weights["w"]

    options = {"keys": {"eyes": {"top": (4, 5, 3)}, "state": 2}}
    found, expected = (scored(one, options=options) for one in (file, theirs))
    assert returns(found) == pytest.approx(returns(expected), abs=1e-5)
