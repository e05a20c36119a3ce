"""Prints the mean return that Meta-World's own `evaluation` gives Reach's expert on MT1."""

import warnings

import gymnasium
import metaworld
import numpy as np
from metaworld.evaluation import evaluation
from metaworld.policies import ENV_POLICY_MAP


class Expert:
    def eval_action(self, obs):
        return np.array([ENV_POLICY_MAP["reach-v3"]().get_action(obs[0].copy())])

    def reset(self, mask):
        pass


warnings.simplefilter("ignore")
env = metaworld.make_mt_envs("reach-v3", seed=42, task_select="pseudorandom")
env.get_wrapper_attr("toggle_sample_tasks_on_reset")(True)  # each goal once
print(
    evaluation(Expert(), gymnasium.vector.SyncVectorEnv([lambda: env], autoreset_mode="SameStep"))[
        1
    ]
)
