"""A folder is never continued on another simulator, and its secrets stay out of it."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import envcore
from envcore.cli.main import main
from envcore.toolkit.redaction import without_secrets

SIMULATOR = """
import os, gymnasium, numpy as np, engine
class Fall(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Box(-1, 1)
    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return np.zeros(1, "f"), {{}}
    def step(self, action):
        self.steps += 1
        gravity = ({late} if self.steps > 20 else 1) * float(os.environ.get("PULL", 1))
        return np.zeros(1, "f"), -gravity * self.np_random.random(), False, False, {{}}
gymnasium.register("Fall-v0", "fall:Fall", max_episode_steps=30)
"""
RUN = ("run", "fall:Fall-v0", "--out=run", "--json")


def install(site, name, version, source=""):
    (site.folder / f"{name}.py").write_text(source)
    (info := site.folder / f"{name}.dist-info").mkdir(exist_ok=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")


@pytest.fixture
def begun(site):
    site.variables["PYTHONDONTWRITEBYTECODE"] = "1"
    install(site, "engine", "7.0")
    install(site, "fall", "1.0", SIMULATOR.format(late=1))
    versions = json.loads(site.envcore(*RUN, "--episodes=2", exits=0).stdout)["versions"]
    assert (versions["fall"], versions["engine"]) == ("1.0", "7.0")
    return site


@pytest.mark.slow
def test_another_version_of_the_simulator_or_of_its_engine_is_refused(begun):
    install(begun, "engine", "7.1")
    assert "on engine 7.0, and 7.1 is installed" in begun.envcore(*RUN, exits=1).stderr
    install(begun, "engine", "7.0")
    install(begun, "fall", "2.0", SIMULATOR.format(late=9))
    assert "on fall 1.0, and 2.0 is installed" in begun.envcore(*RUN, exits=1).stderr
    summary = json.loads(begun.envcore(*RUN, "--resume-unchecked", exits=0).stdout)
    assert (summary["versions"]["fall"], summary["earlier_versions"]) == ("2.0", {"fall": "1.0"})
    assert "fall 1.0" in summary["policy_warning"]


@pytest.mark.slow
def test_an_env_that_changes_under_one_version_is_refused_if_it_scores_otherwise(begun):
    install(begun, "fall", "1.0", SIMULATOR.format(late=9))
    assert "score differently" in begun.envcore(*RUN, exits=1).stderr
    install(begun, "fall", "1.0", SIMULATOR.format(late="2 - 1"))
    assert "reused: 2" in begun.envcore(*RUN, "--episodes=3", exits=0).stderr
    begun.variables["PULL"] = "2"
    assert "score differently" in begun.envcore(*RUN, exits=1).stderr


@pytest.mark.slow
def test_a_plugin_is_asked_about_a_folder_of_any_earlier_release(site):
    site.add(
        "old",
        """
        import envcore, gymnasium
        @envcore.hookimpl
        def describe():
            return envcore.Catalog([envcore.EnvInfo("old/Pole-v0", "", 9)])
        @envcore.hookimpl
        def make_env():
            return gymnasium.make("CartPole-v1").unwrapped
        @envcore.hookimpl
        def describe_change(since):
            return envcore.Change(f"release {since} had another pole")
        """,
    )
    for _ in range(2):
        site.envcore("run", "old/Pole-v0", "--out=run", exits=0)
    file = site.folder / "run/settings.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format_version": 2}))
    assert "1.2 had another pole" in site.envcore("run", "old/Pole-v0", "--out=run", exits=1).stderr


def asks(envs, api_key, url, headers=None):
    if api_key == "refused-SECRET":
        raise ValueError(f"{url} refused {api_key}")
    return lambda obs: np.zeros(envs.num_envs, int)


def test_secrets_reach_no_file_and_no_output(tmp_path, capsys):
    def run(key, model="a"):
        options = [f"api_key={key}", f"url=wss://me:SECRET1@host/v1?token=SECRET2&model={model}"]
        options.append('headers={"Authorization": "Bearer SECRET3"}')
        words = ["run", "CartPole-v1", f"--policy={__name__}:asks", f"--out={tmp_path}/run"]
        code = main([*words, *(f"--policy-option={one}" for one in options)])
        printed = "".join(capsys.readouterr())
        assert "SECRET" not in printed + "".join(p.read_text() for p in tmp_path.glob("run/*"))
        return code, printed

    assert run("SECRET4")[0] == 0
    assert "reused: 32" in run("a-new-SECRET")[1]
    assert "part of an address has changed" in run("SECRET4", model="b")[1]
    assert "refused [hidden]" in run("refused-SECRET")[1]
    assert main(["run", "CartPole-v1", "--sweep=policy.token=SECRET1,SECRET2", "--out=no"]) == 1
    assert "SECRET" not in capsys.readouterr().err
    with pytest.raises(envcore.PolicyError) as raised:
        envcore.evaluate("CartPole-v1", "grpc://127.0.0.1/?token=SECRET")
    assert "SECRET" not in str(raised.value)


@given(
    st.sampled_from(["api_key", "hfToken", "OPENAI_API_KEY", "x-api-key", "password", "key"]),
    st.sampled_from(["obs_key", "key_variable", "keys", "max_tokens", "tokenizer", "author"]),
    st.text("abc123", min_size=1) | st.integers(),
)
def test_only_a_secrets_value_is_hidden(secret, plain, value):
    hidden = without_secrets([{"a": {secret: value, plain: value}}, f"ws://h:1/p?{secret}={value}"])
    assert hidden == [{"a": {secret: "[hidden]", plain: value}}, f"ws://h:1/p?{secret}=[hidden]"]
    assert without_secrets(hidden) == hidden


@pytest.mark.slow
def test_a_library_that_merely_is_loaded_is_no_part_of_the_env(site):
    install(site, "engine", "7.0", "import builtins\nclass Fault: ...\nbuiltins.FAULT = Fault")
    code = "import engine, envcore; print(envcore.evaluate('CartPole-v1', out='run').reused)"
    assert site.run(code) == "0\n"
    install(site, "engine", "8.0", (site.folder / "engine.py").read_text())
    assert site.run(code) == "32\n"
    assert "engine" not in json.loads((site.folder / "run/summary.json").read_text())["versions"]
