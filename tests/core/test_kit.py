"""For each check, a plugin with that fault."""

import re

import pytest
from sample_plugin import plugin

pytestmark = pytest.mark.slow

STEP = "        return self.at.copy(), float"
FAULTS = [
    ("check_env", "return self.at.copy(), {}", "return self.at.copy(), None"),
    ("observations_in_space", STEP, "        return self.at + 3, float"),
    ("same_seed_same_episode", "self.np_random.uniform", "np.random.uniform"),
    (
        "arrays_not_reused",
        STEP,
        "        return self.at, 0.0, False, False, {'stride': self.action_space.low}\n" + STEP,
    ),
    ("batch_agrees", "Walk(**options), max", "Walk(**options, stride=0.2), max"),
    (
        "batch_agrees",
        "parse_autoreset_mode(autoreset_mode))",
        "'SameStep')\n        self.metadata['autoreset_mode'] = "
        "parse_autoreset_mode(autoreset_mode)",
    ),
    ("render_modes", "(8, 8, 3), np.uint8", "(8, 8), float"),
    (
        "spec_in_json_and_worker",
        "super().reset(seed=seed)",
        "super().reset(seed=seed and seed + os.getpid())",
    ),
    ("close_twice", "        pass", "        del self.stride"),
    (
        "discovery_loads_no_simulator",
        "import os, time",
        "import os, time, sys; sys.modules['mujoco'] = os",
    ),
    ("same: works", "def wrap(env):\n    return env", "def wrap(env):\n    return 5"),
    ("plain: works", "    return env.render()", "    return 'a picture'"),
]


def test_a_sound_plugin_passes(site):
    site.add("good", plugin("good"))
    done = site.envcore("check", "good", "--strict")
    assert done.returncode == 0 and re.search(r"^\d\d passed$", done.stdout, re.M), done.stdout


@pytest.mark.parametrize(("check", "old", "new"), FAULTS, ids=[fault[0] for fault in FAULTS])
def test_required_checks_catch_their_fault(site, check, old, new):
    site.add("bad", plugin("bad", old, new))
    done = site.envcore("check", "bad" if "works" in check else "bad/Walk-v0")
    assert done.returncode == 1
    assert re.search(rf"^failed .*{check}\n +seen: .+\n +mend: .+", done.stdout, re.M), done.stdout


def test_advice_fails_only_a_strict_run(site):
    site.add("lax", plugin("lax", "checked_action(action, (2,))", "np.resize(action, 2)"))
    lenient, strict = (site.envcore("check", "lax/Walk-v0", *flags) for flags in ([], ["--strict"]))
    assert (lenient.returncode, strict.returncode) == (0, 1)
    assert "advice  lax/Walk-v0: bad_actions" in lenient.stdout


@pytest.mark.parametrize(
    ("mishap", "seen"), [("time.sleep(999)", "It hung"), ("os.abort()", "SIGABRT")]
)
def test_hangs_and_crashes_are_that_envs_failure(site, mishap, seen):
    site.add(
        "bad",
        plugin(
            "bad", "        return np.zeros((8", f"        {mishap}\n        return np.zeros((8"
        ),
    )
    done = site.envcore("check", "bad/Walk-v0", "--timeout", 10)
    assert done.returncode == 1 and "passed  bad/Walk-v0: check_env" in done.stdout
    assert re.search(f"failed  bad/Walk-v0: render_modes\n.*{seen}", done.stdout)


def test_the_hook_supplies_options(site):
    hook = (
        "@envcore.hookimpl\ndef kit_setup(name):\n    return "
        "envcore.KitSetup({'stride': 0.1}) if 'Walk' in name else None\n"
    )
    site.add("picky", plugin("picky", "stride=0.1", "*, stride") + hook)
    assert site.envcore("check", "picky").returncode == 0
