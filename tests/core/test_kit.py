"""For each check, a plugin with that fault."""

import re

import pytest
from processes import ABORTED
from sample_plugin import plugin

from envcore.testing import kit

pytestmark = pytest.mark.slow

STEP = "        return self.at.copy(), float"
FORGETFUL = """
    def get_state(self):
        return self.at.copy()

    def set_state(self, state):
        pass

    def rollout(self, actions):
        raise NotImplementedError

"""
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
    ("saved_state_continues", "    def render(self):", FORGETFUL + "    def render(self):"),
    ("close_twice", "        pass", "        del self.stride"),
    (
        "discovery_loads_no_simulator",
        "import os, time",
        "import os, time, sys; sys.modules['mujoco'] = os",
    ),
    ("same: works", "def wrap(env):\n    return env", "def wrap(env):\n    return 5"),
    ("plain: works", "    return env.render()", "    return 'a picture'"),
]


BATCH_STEP = (
    "        return super().step(checked_action(actions, (self.num_envs, 2), batched=True))"
)
ADVICE = [
    ("discovery_is_light_and_silent", "import os, time", "import os, time; print('hello')"),
    (
        "outputs_belong_to_caller",
        "return self.at.copy(), {}",
        "return np.broadcast_to(self.at.copy(), (2,)), {}",
    ),
    ("bad_actions", "checked_action(action, (2,))", "np.resize(action, 2)"),
    ("error_wording", 'reject_unknown(unknown, ["render_mode", "stride"], "Walk")', "pass"),
    ("id_and_description", '"Walk about."', '" "'),
    ("batch_autoreset_modes", 'autoreset_mode="NextStep"', 'autoreset_mode="SameStep"'),
    (
        "batch_resets",
        BATCH_STEP,
        BATCH_STEP + "\n    def reset(self, seed=None, options=None):\n"
        "        return super().reset(seed=seed and (seed[::-1] if type(seed) is list else seed),"
        " options=options)",
    ),
    (
        "batch_info_layout",
        BATCH_STEP,
        BATCH_STEP.replace("return", "*rest, info =") + "\n        return *rest, {**info, 'x': 1}",
    ),
    (
        "works_on_batches",
        "def wrap(env):\n",
        "def wrap(env):\n    assert not hasattr(env, 'num_envs')\n",
    ),
]
HOOK_WRAPPER = """
import envcore, gymnasium, numpy as np
from gymnasium import wrappers

@envcore.hookimpl(wrapper=True)
def make_env(env_id, num_envs, options):
    BEFORE
    env = yield
    kind = wrappers if num_envs is None else wrappers.vector
    return AFTER
"""
NUDGED = "kind.TransformReward(env, lambda reward: np.nextafter(reward, 0))"
NUMBERS, PICTURES = "leaves_other_plugins_numbers_alone", "leaves_other_plugins_pictures_alone"


def hook_wrapper(after, before="pass"):
    return HOOK_WRAPPER.replace("BEFORE", before).replace("AFTER", after)


def test_every_check_has_a_faulty_plugin_here():
    tried = {fault[0].split()[-1] for fault in FAULTS + ADVICE} | {NUMBERS, PICTURES}
    assert tried == {check.name for checks in kit._CHECKS.values() for check in checks}


def test_every_piece_of_advice_catches_its_fault_and_fails_only_a_strict_run(site):
    source = plugin("NAME")
    for _, old, new in ADVICE:
        assert old in source
        source = source.replace(old, new)
    site.add("lax", source.replace("NAME", "lax"))
    report = site.envcore("check", "lax", exits=0).stdout
    advised = re.findall(r"^advice .*: (\w+)\n +seen: .+\n +fix: .+", report, re.M)
    assert sorted(advised) == sorted(fault[0] for fault in ADVICE), report
    site.envcore("check", "lax/same", "--strict", exits=1)


@pytest.mark.parametrize(
    ("source", "seen"),
    [
        (hook_wrapper(NUDGED), "envcore_kit/Plain-v0 (single) gives the reward"),
        (
            hook_wrapper(f"{NUDGED} if num_envs and 'good' in env_id else env"),
            "good/Walk-v0 (batched",
        ),
        (
            hook_wrapper(f"{NUDGED} if hasattr(env.unwrapped, 'stride') else env"),
            "good/Walk-v0 (single) gives the reward",
        ),
        (
            hook_wrapper("env", "'good' in env_id and options.update(stride=0.2)"),
            "gets the options",
        ),
        (
            "import envcore\n@envcore.hookimpl(wrapper=True)\ndef render(env):\n"
            "    env.step(env.action_space.sample())\n    return (yield)",
            "gives the observation",
        ),
    ],
    ids=["any env", "one batch", "one simulator", "options", "while drawing"],
)
def test_a_hook_wrapper_that_changes_numbers_fails(site, source, seen):
    site.add("good", plugin("good"))
    site.add("meddler", source)
    report = site.envcore("check", "meddler", exits=1).stdout
    assert f"failed  meddler: {NUMBERS}" in report and seen in report, report


def test_hook_wrappers_that_only_watch_or_mark_pictures(site):
    site.add("good", plugin("good"))
    site.add(
        "watcher",
        hook_wrapper("kind.RecordEpisodeStatistics(env)")
        + "@envcore.hookimpl(wrapper=True)\ndef render():\n    return 255 - np.array((yield))",
    )
    report = site.envcore("check", "watcher", exits=0).stdout
    assert f"passed  watcher: {NUMBERS}" in report and f"advice  watcher: {PICTURES}" in report
    assert "hook wrappers on all plugins' make_env, render" in site.envcore("doctor").stdout


@pytest.mark.parametrize(
    ("setup", "statuses"),
    [
        (
            "KitSetup(skip='no') if 'Walk' in name else envcore.KitSetup({}, 'bad/Walk-v0')",
            ["skipped", "skipped"],
        ),
        ("KitSetup({}, 'absent/Env-v0')", ["failed", "advice"]),
    ],
)
def test_a_check_with_no_env_to_run_on_has_not_passed(site, setup, statuses):
    hook = f"@envcore.hookimpl\ndef kit_setup(name):\n    return envcore.{setup}\n"
    site.add(
        "bad", plugin("bad", "def wrap(env):\n    return env", "def wrap(env):\n    1 / 0") + hook
    )
    lines = [
        line for line in site.envcore("check", "bad/same").stdout.splitlines() if "same:" in line
    ]
    assert [line.split()[0] for line in lines] == statuses


def test_a_sound_plugin_passes(site):
    site.add("good", plugin("good"))
    done = site.envcore("check", "good", "--strict")
    assert done.returncode == 0 and re.search(r"^\d\d passed$", done.stdout, re.M), done.stdout


@pytest.mark.parametrize(("check", "old", "new"), FAULTS, ids=[fault[0] for fault in FAULTS])
def test_required_checks_catch_their_fault(site, check, old, new):
    site.add("bad", plugin("bad", old, new))
    done = site.envcore("check", f"bad/{check.split(':')[0]}" if ":" in check else "bad/Walk-v0")
    assert done.returncode == 1
    assert re.search(rf"^failed .*{check}\n +seen: .+\n +fix: .+", done.stdout, re.M), done.stdout


@pytest.mark.parametrize(
    ("mishap", "seen"), [("time.sleep(999)", "It hung"), ("os.abort()", ABORTED)]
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
