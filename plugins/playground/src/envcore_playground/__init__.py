"""MuJoCo Playground's tasks, as Gymnasium envs and as torch envs."""

from typing import TYPE_CHECKING

from envcore.toolkit.lazy import lazy_exports

if TYPE_CHECKING:
    from envcore_playground.publishing import task_plugin as task_plugin
    from envcore_playground.torch_envs import EvalEnv as EvalEnv
    from envcore_playground.torch_envs import TrainEnv as TrainEnv
    from envcore_playground.torch_envs import make_env as make_env

_MODULES = dict.fromkeys(["EvalEnv", "TrainEnv", "make_env"], "torch_envs")
_MODULES["task_plugin"] = "publishing"
__all__ = list(_MODULES)
__getattr__ = lazy_exports(__name__, _MODULES)
