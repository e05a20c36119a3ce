"""OpenAI Baselines' `VecNormalize`, as TeachMyAgent extends it, for Gymnasium envs."""

from typing import TYPE_CHECKING

from envcore.toolkit.lazy import lazy_exports

if TYPE_CHECKING:
    from envcore_baselines_norm.clipping import ClipActions as ClipActions
    from envcore_baselines_norm.normalize import DetachedTwinError as DetachedTwinError
    from envcore_baselines_norm.normalize import Normalize as Normalize
    from envcore_baselines_norm.pairs import make_train_test as make_train_test
    from envcore_baselines_norm.stats import NonFiniteError as NonFiniteError
    from envcore_baselines_norm.stats import RunningStats as RunningStats

_MODULES = {
    "ClipActions": "clipping",
    "DetachedTwinError": "normalize",
    "NonFiniteError": "stats",
    "Normalize": "normalize",
    "RunningStats": "stats",
    "make_train_test": "pairs",
}
__all__ = list(_MODULES)
__getattr__ = lazy_exports(__name__, _MODULES)
