"""Names for the types of Playground and MJX, which declare none to a type checker."""

from typing import Any, TypeAlias

UpstreamEnv: TypeAlias = Any  # a Playground task: an `MjxEnv`
MjxModel: TypeAlias = Any  # an `mjx.Model`
MjxData: TypeAlias = Any  # an `mjx.Data`, or the C engine's stand-in for one
Config: TypeAlias = Any  # a task's `ConfigDict`
