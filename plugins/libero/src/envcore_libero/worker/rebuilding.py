"""Upstream's env, with a hard reset that gives the same bits without building the scene again."""

from typing import Any
from xml.etree import ElementTree

import numpy as np
import robosuite
from libero.libero.envs import TASK_MAPPING, bddl_utils

# All that upstream writes into a model: where fixtures stand, and whether a stove's burner glows.
MODEL_FIELDS = ("body_pos", "body_quat", "site_rgba")


class _BuiltOnce:
    """Goes in front of a task's class.

    Attributes:
        initializers: One set of the samplers that open drawers and turn knobs. Upstream adds a set
            at every hard reset, and each draws random numbers.
    """

    sim: Any
    model: Any
    object_property_initializers: list[Any]

    def __init__(self, *args: Any, has_textures: bool, **kwargs: Any) -> None:
        self._has_textures = has_textures
        self._compiled: dict[str, Any] = {}
        super().__init__(*args, **kwargs)

    def _load_model(self) -> None:
        if self._compiled:
            self.object_property_initializers += self.initializers
        else:
            super()._load_model()  # type: ignore[misc]
            self.initializers: list[Any] = list(self.object_property_initializers)

    def _destroy_sim(self) -> None:
        pass

    def _initialize_sim(self) -> None:
        if not self._compiled:
            xml = self.model.get_xml()
            super()._initialize_sim(xml if self._has_textures else _without_textures(xml))  # type: ignore[misc]
            self._compiled = {name: getattr(self.sim.model, name).copy() for name in MODEL_FIELDS}
        for name, values in self._compiled.items():
            getattr(self.sim.model, name)[:] = values
        self.sim.reset()
        # Upstream's second pass is its renderer's. Each moves the solver's warm start.
        self.sim.forward()
        self.sim.forward()

    def _setup_observables(self) -> Any:
        return {} if vars(self)["_observables"] else super()._setup_observables()  # type: ignore[misc]


def _without_textures(xml: str) -> str:
    """Leave out what only pictures need. It is most of a model's memory and loading time."""
    root = ElementTree.fromstring(xml)
    for assets in root.iter("asset"):
        assets[:] = [one for one in assets if one.tag != "texture"]
    for material in root.iter("material"):
        material.attrib.pop("texture", None)
    return ElementTree.tostring(root, encoding="unicode")


def built_once(problem_file: str, has_textures: bool) -> Any:
    """Make a task with the arguments of upstream's `OffScreenRenderEnv`, but with no renderer."""
    theirs = TASK_MAPPING[bddl_utils.get_problem_info(problem_file)["problem_name"]]
    np.random.seed(0)  # the constructor places objects, and does not try again if they collide
    return type(theirs.__name__, (_BuiltOnce, theirs), {})(
        problem_file,
        robots=["Panda"],
        controller_configs=robosuite.load_controller_config(default_controller="OSC_POSE"),
        initialization_noise=None,
        use_camera_obs=False,
        has_offscreen_renderer=False,
        has_textures=has_textures,
    )
