"""Playground's own trained Go1, under a held command and on a changed floor."""

import os
from pathlib import Path

import numpy as np
import pytest

import envcore

pytestmark = [
    pytest.mark.long,
    pytest.mark.skipif("ENVCORE_REFERENCE" not in os.environ, reason="needs ENVCORE_REFERENCE"),
]


GO1 = "playground/Go1JoystickFlatTerrain-v0"
POLICY = Path(os.environ.get("ENVCORE_REFERENCE", ""), "playground_policies/go1_policy.onnx")


def walked(**options):
    """The mean return over 8 s, and the mean speed ahead in m/s."""
    envs = envcore.make_vec(GO1, 8, impl="mujoco", command=[0.8, 0, 0], **options)
    obs, total, speeds = envs.reset(seed=0)[0], 0, []
    with envcore.open_policy(POLICY) as factory:
        policy = factory(envs)
        for _ in range(400):
            obs, reward, *_ = envs.step(policy(obs))
            total += reward.mean()
            speeds.append(obs["privileged_state"][:, 57])  # the true velocity along its own x
    return total, np.mean(speeds[50:])


def test_it_walks_at_the_commanded_speed_and_scores_lower_on_ice():
    total, speed = walked()
    assert speed == pytest.approx(0.8, abs=0.1)
    assert walked(model={"geom_friction.floor": [0.05, 0.005, 0.0001]})[0] < 0.9 * total


def test_its_file_scores_about_30_with_no_falls():
    result = envcore.evaluate(GO1, POLICY, options={"impl": "mujoco"}, episodes=16)
    metrics = result.summary["metrics"]
    assert metrics["return"]["mean"] == pytest.approx(30.2, abs=0.5)
    assert metrics["terminated"]["mean"] == 0
    assert {"playground", "mujoco", "onnxruntime"} <= result.summary["versions"].keys()
    assert not {"ray", "pymunk"} & result.summary["versions"].keys()
