"""What a plugin tells the vector env about its simulator."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Protocol, TypeAlias

import jax
import numpy as np
from numpy.typing import NDArray

from envcore.jax_batch.host_calls import HostCalls
from envcore.toolkit.aliases import NumpyArray
from envcore.toolkit.shots import Camera, Shot, Studio

Observation: TypeAlias = "jax.Array | dict[str, Observation]"
Pose: TypeAlias = Mapping[str, jax.Array]  # what a painter needs of a state
Params: TypeAlias = Mapping[str, jax.Array]  # the model's fields that differ between envs
State: TypeAlias = Any  # the simulator's own pytree
Device: TypeAlias = Any  # `jax.Device`, which JAX does not declare as a type

OWN_MODEL = "randomized_fields"  # the key of `info` that holds a pure env's own model
SUCCESS = "is_success"  # the metric that says whether a step has solved the task
CURRICULUM = "AutoResetWrapper_preserve_info"  # where Playground's tasks keep one, in `info`


class Painter(Protocol):
    """Draws the envs of one task."""

    def draw(self, pose: Mapping[str, NumpyArray]) -> NDArray[np.uint8]:
        """Turn one env's pose into an RGB frame."""

    def close(self) -> None:
        """Free what drawing needed."""


class Joystick(Protocol):
    """Lets users hold the command that a task would otherwise draw for itself."""

    size: int

    def holding(self, command: jax.Array) -> contextlib.AbstractContextManager[object]:
        """Give a context in which `reset` and `step` follow one env's command, unless it is NaN."""

    def report(self, state: State) -> Mapping[str, jax.Array]:
        """Give one env's further entries of `info`: numbers or vectors."""


@dataclass(frozen=True, eq=False)
class Source:
    """The env of Brax or Playground behind a task.

    Args:
        env: A pure env passes on to it the attributes that it lacks.
        engine: A name for its physics. A snapshot fits only the same.
        model_name: The attribute that upstream's wrappers assign a randomised model to.
        model: That model, as it was loaded.
        using_model: A context in which `reset` and `step` read another model.
        whole: Gives a `reset` and a `step` whose states have all of upstream's fields, where the
            task's own keep only some.
        attributes: Functions that give what a pure env has in place of the env's own.
        config: The env's settings, by dotted key.
        engine_option: The name of the option that chooses its engine.
        load_twin: Gives a model with the same physics, that differs in meshes which are only seen.
            A snapshot of that one fits too.
    """

    env: Any
    engine: str
    model_name: str
    model: Any
    using_model: Callable[[Any], contextlib.AbstractContextManager[object]]
    whole: Callable[[], tuple[Callable[..., State], Callable[..., State]]] | None = None
    attributes: Mapping[str, Callable[[], Any]] = field(default_factory=dict)
    config: Mapping[str, Any] = field(default_factory=dict)
    engine_option: str = "backend"
    load_twin: Callable[[], Any] | None = None


@dataclass(frozen=True, eq=False)
class JaxTask:
    """One env, as pure functions. Batches of one task object share their compiled code.

    A state is any pytree with the attributes `obs` (an array or a dict of them), `reward`, `done`
    and `metrics` (a dict of numbers). The metric `is_success` is reported as a flag, which is set
    if any repeat of the action has set it.

    Args:
        name: For messages.
        reset: From a key to a first state.
        step: From a state and an action to a state of the same shapes.
        action_size: How many numbers in [-1, 1] an action has.
        seconds_per_step: Sets the frame rate.
        action_repeat: How often `step` runs for each action. Rewards add up.
        clip_actions: Whether actions are clipped to [-1, 1], unless the option says otherwise.
        ends_early: Whether `done` is ever set. If not, starts are made for all envs at once.
        pose: Picks from a state what a painter needs.
        make_painter: `make_painter(width, height, camera)` builds a `Painter`.
        open_studio: In place of `make_painter`, for a simulator that can draw depth, added cameras
            and each env's own model. It builds a `Studio` for a `Shot`.
        randomize: Draws model parameters, with a row for each of a batch of keys.
        use_params: A context in which `reset` and `step` read one env's parameters.
        compile_note: What the user is told while it compiles.
        joystick: Gives its envs the attribute and the reset option `command`.
        source: The env of Brax or Playground that it stands for, if any.
        host_calls: Those through which `reset` and `step` run Python functions, if they do.
        unroll_random: Whether random draws compile without loops, which is quicker on a CPU.
        release: Called when a vector env is closed or collected, to end threads and free memory.
            Other batches of the task may still be stepped afterwards.
        check_params: Refuses drawn parameters that its engine would not obey.
        is_told_steps: Whether `step` finds its episode's steps in `info["steps"]`, as under
            Brax's wrappers.
        lasting_info: Keys of `info` whose values outlast a restart, until the next seed.
    """

    name: str
    reset: Callable[[jax.Array], State]
    step: Callable[[State, jax.Array], State]
    action_size: int
    seconds_per_step: float
    _: KW_ONLY
    action_repeat: int = 1
    clip_actions: bool = False
    ends_early: bool = True
    pose: Callable[[State], Pose] = lambda state: {}
    make_painter: Callable[[int, int, Camera], Painter] | None = None
    open_studio: Callable[[Shot], Studio] | None = None
    randomize: Callable[[jax.Array], Params] = lambda keys: {}
    use_params: Callable[[Params], contextlib.AbstractContextManager[object]] = (
        contextlib.nullcontext
    )
    compile_note: str = "The first time can take minutes; later runs read the cache."
    joystick: Joystick | None = None
    source: Source | None = None
    host_calls: HostCalls | None = None
    unroll_random: bool = False
    release: Callable[[], None] = lambda: None
    check_params: Callable[[Params], None] = lambda params: None
    is_told_steps: bool = False
    lasting_info: tuple[str, ...] = (CURRICULUM,)

    @property
    def can_be_drawn(self) -> bool:
        """Whether it has a painter or a studio."""
        return bool(self.make_painter or self.open_studio)
