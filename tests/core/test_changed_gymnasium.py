"""Time limits rest on Gymnasium's insides, so a Gymnasium that has other insides is refused."""

import shutil
from pathlib import Path

import gymnasium
import pytest
from processes import printed_by

CODE = """
import gymnasium, envcore
from envcore._host import time_limits

class Chooses(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(1)
    def choose_limit(self, explicit):
        return explicit or 3

uses = {
    "make": lambda: time_limits.settle_single_limit(Chooses(), 5),
    "make_vec": lambda: time_limits.settle_batch_limit(Chooses(), 5, 5),
    "step": lambda: time_limits.wind_time_limits(Chooses(), 2),
}
for name, use in uses.items():
    try:
        use()
    except envcore.SetupError as error:
        assert f"Gymnasium {gymnasium.__version__} keeps time limits" in str(error)
        print(name)
"""
MAKE = "envs/registration.py"
DECORATED = """
import functools
make = functools.wraps(make)(lambda *a, _make=make, **k: _make(*a, **k))
def make_vec("""


@pytest.mark.parametrize(
    ("file", "changes", "refused"),
    [
        (MAKE, {"\ndef make_vec(": DECORATED}, ""),
        (MAKE, {"env_spec": "found"}, "make"),
        (  # it reads the limit before it makes the env
            MAKE,
            {
                "    # Update the env spec kwargs": "    limit = max_episode_steps\n    #",
                "TimeLimit(env, max_episode_steps)": "TimeLimit(env, limit)",
            },
            "make",
        ),
        (
            MAKE,
            {"env_spec_kwargs.update(kwargs)": "env_spec_kwargs.update(kwargs); kwargs = {}"},
            "make_vec",
        ),
        ("wrappers/common.py", {"_elapsed_steps": "_steps"}, "step"),
    ],
)
def test_a_changed_gymnasium_works_or_is_refused_by_name(tmp_path, file, changes, refused):
    copy = shutil.copytree(Path(gymnasium.__file__).parent, tmp_path / "gymnasium")
    text = (copy / file).read_text(encoding="utf-8")
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    (copy / file).write_text(text, encoding="utf-8")
    assert printed_by(CODE, cwd=tmp_path).strip() == refused
