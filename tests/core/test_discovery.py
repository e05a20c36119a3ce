import json

import pytest
from sample_plugin import plugin

import envcore
from envcore._host.registry import REGISTRY


@pytest.mark.parametrize("first", ["import plug_good", "import envcore", "pass"])
def test_either_import_order_and_both_kinds_of_make(site, first):
    site.add("good", plugin("good"))
    prefix = "envcore:" if first == "pass" else ""
    code = f"""
    {first}
    import gymnasium
    print(type(gymnasium.make("{prefix}good/Walk-v0").unwrapped).__name__)
    print(type(gymnasium.make_vec("{prefix}good/Walk-v0", 3)).__name__)
    """
    assert site.run(code).split() == ["Walk", "Walks"]


@pytest.mark.slow
def test_broken_plugins_are_left_out_and_explained(site):
    site.add("good", plugin("good"))
    site.add("raises", "raise RuntimeError('no licence')")
    site.add("signature", plugin("signature", "def wrap(env)", "def wrap(env, colour)"))
    site.add("thief", plugin("good"))
    site.add("twice", plugin("twice"), "first_claim")
    site.add("twice", plugin("twice"), "second_claim")
    site.add(
        "lazy",
        plugin("lazy", "    return Walk(**", "    import absent_simulator\n    return Walk(**"),
    )
    causes = [
        "no licence",
        "colour",
        "outside its namespace",
        "first_claim 0.3 and second_claim 0.3",
    ]
    listing = json.loads(site.envcore("list", "--json").stdout)
    assert [env["id"] for env in listing["envs"]] == ["good/Walk-v0", "lazy/Walk-v0"]
    doctor = site.envcore("doctor")
    assert doctor.returncode == 1 and "good/Walk-v0 can be made" in doctor.stdout
    assert all(cause in doctor.stdout for cause in [*causes, "absent_simulator"])
    assert site.envcore("run", "good/Walk-v0").returncode == 0
    refused = site.envcore("run", "twice/Walk-v0")
    assert (
        refused.returncode == 1
        and "first_claim" in refused.stderr
        and "second_claim" in refused.stderr
    )


@pytest.mark.slow
def test_doctor_runs_own_checks_and_plugins_can_be_switched_off(site):
    own = (
        "@envcore.hookimpl\ndef diagnose():\n    yield envcore.Finding('warning', 'old firmware')\n"
    )
    site.add("good", plugin("good") + own)
    site.add("raises", "raise RuntimeError")
    site.variables["ENVCORE_DISABLE_PLUGINS"] += ",raises"
    doctor = site.envcore("doctor")
    assert doctor.returncode == 0 and "warning old firmware" in doctor.stdout
    assert "ENVCORE_DISABLE_PLUGINS" in site.envcore("run", "raises/Any-v0").stderr


def test_only_the_owner_is_asked_but_every_hook_wrapper_runs(site):
    site.add("good", plugin("good"))
    site.add("other", plugin("other", "    return Walk(**", "    1 / 0\n    return Walk(**"))
    site.add(
        "spy",
        "import envcore\n@envcore.hookimpl(wrapper=True)\ndef "
        "make_env(env_id):\n    print(env_id)\n    return (yield)",
    )
    code = """
    import envcore
    envs = envcore.make_vec("good/Walk-v0", 2, render_mode="rgb_array_list")
    envs = envcore.wrap(envs, "other/same")
    envs.reset(), envs.step(envs.action_space.sample())
    print([len(frames) for frames in envcore.render(envs)])
    """
    assert site.run(code).splitlines() == ["good/Walk-v0", "[2, 2]"]


def test_info_and_hints(site):
    site.add("good", plugin("good"))
    info = site.envcore("info", "good/Walk-v0").stdout
    assert all(
        text in info
        for text in (
            "Walk about.",
            "Box(-1.0, 1.0, (2,), float64)",
            "stride",
            "0.1",
            "good/same",
            "good/plain",
        )
    )
    assert "Did you mean 'good/Walk-v0'" in site.envcore("info", "good/walk-v1").stderr


def test_a_missing_plugin_names_its_extra(monkeypatch):
    monkeypatch.setattr(REGISTRY, "plugins", [])
    with pytest.raises(envcore.UnknownNameError, match=r"envcore\[baselines-norm\]"):
        envcore.make("CartPole-v1", wrappers=["baselines_norm/normalize"])


def test_import_is_light_and_silent(site):
    del site.variables["ENVCORE_DISABLE_PLUGINS"]
    heavy = {"jax", "torch", "numba", "pymunk", "pygame", "cv2", "zmq", "mujoco", "ray", "zarr"}
    done = site.python("-c", f"import sys, envcore; print(sorted({heavy} & set(sys.modules)))")
    assert (done.stdout, done.stderr) == ("[]\n", "")
