"""Sequential impulses on the one body that can be pushed, without friction or bounce."""

from typing import TypeAlias

from envcore_pusht.engines.compiled.vectors import (
    Vec,
    add,
    cross,
    dot,
    greatest,
    least,
    perp,
    scale,
    sub,
)
from envcore_pusht.engines.jit import inlined, inner
from envcore_pusht.engines.wide import Wide
from envcore_pusht.task import world
from envcore_pusht.task.array_types import Record

_INVERSE_MASS = 1.0 / world.BLOCK_MASS
_OVERLAP_UNDONE = 1.0 - world.COLLISION_BIAS**world.DT  # per physics step

Motion: TypeAlias = tuple[float, float, float]  # velocity x, y and spin
Lever: TypeAlias = tuple[Vec, Vec, float]  # a contact's normal and arm, and the inverse moment
Effort: TypeAlias = tuple[Motion, float]  # and the impulse that a contact has given so far


@inlined
def pushed(motion: Motion, lever: Lever, impulse: float) -> Motion:
    """Return the block's motion after an impulse at a contact."""
    normal, arm, inverse_moment = lever
    push = scale(normal, impulse)
    vx, vy = add((motion[0], motion[1]), scale(push, _INVERSE_MASS))
    return vx, vy, motion[2] + inverse_moment * cross(arm, push)


@inlined
def _velocity_at(arm: Vec, motion: Motion) -> Vec:
    return add((motion[0], motion[1]), scale(perp(arm), motion[2]))


@inlined
def _correct(effort: Effort, lever: Lever, wanted: float) -> Effort:
    """Change a contact's total impulse to `wanted`, or to 0 if that would pull."""
    new = greatest(wanted, 0.0)
    return pushed(effort[0], lever, new - effort[1]), new


@inlined
def relax(effort: Effort, lever: Lever, mass: float, obstacle_velocity: Vec) -> Effort:
    """Take one solver iteration at a contact, so that the bodies stop approaching there."""
    approach = sub(_velocity_at(lever[1], effort[0]), obstacle_velocity)
    return _correct(effort, lever, effort[1] - dot(approach, lever[0]) * mass)


@inlined
def relax_bias(effort: Effort, lever: Lever, mass: float, speed: float) -> Effort:
    """Take one solver iteration on the bias velocity, which undoes an overlap at `speed`."""
    lacking = speed - dot(_velocity_at(lever[1], effort[0]), lever[0])
    return _correct(effort, lever, effort[1] + lacking * mass)


@inlined
def _lever(contact: Record, inverse_moment: float) -> Lever:
    return (contact.normal_x, contact.normal_y), (contact.arm_x, contact.arm_y), inverse_moment


@inlined
def effective_mass(lever: Lever) -> float:
    """Return the mass that the block seems to have along a contact's normal."""
    leverage = cross(lever[1], lever[0])
    return 1.0 / (_INVERSE_MASS + lever[2] * leverage * leverage)


@inlined
def bias_speed(lever: Lever, position: Vec, obstacle_arm: Vec, obstacle_position: Vec) -> Wide:
    """The speed at which an overlap is to be undone."""
    apart = add(sub(lever[1], obstacle_arm), sub(position, obstacle_position))
    return -_OVERLAP_UNDONE * least(dot(apart, lever[0]) + world.COLLISION_SLOP, 0.0) / world.DT


@inlined
def remember(body: Record, part: int, memory: int, slot: int, feature: int, impulse: float) -> None:
    """Keep a contact's impulse, from which the next physics step starts."""
    if body.touched_at[part, memory] != body.clock:
        body.touched_at[part, memory] = body.clock
        body.features[part, memory, 0] = body.features[part, memory, 1] = -1
    body.features[part, memory, slot], body.impulses[part, memory, slot] = feature, impulse


@inner
def solve(scene: Record, body: Record, work: Record) -> None:
    """Solve all of one env's contacts, and update the block's motion."""
    motion, bias, inverse_moment = (
        (body.vx, body.vy, body.spin),
        (0.0, 0.0, 0.0),
        1.0 / scene.moment,
    )
    for index in range(work.contact_count):
        one = work.contacts[index]
        lever, obstacle_arm = _lever(one, inverse_moment), (one.obstacle_arm_x, one.obstacle_arm_y)
        one.mass, one.bias_impulse = effective_mass(lever), 0.0
        one.bias_speed = bias_speed(
            lever, (body.x, body.y), obstacle_arm, (one.origin_x, one.origin_y)
        )
        if one.persists:
            motion = pushed(motion, lever, one.impulse)
    for _ in range(world.SOLVER_ITERATIONS):
        has_settled = True
        for index in range(work.contact_count):
            one = work.contacts[index]
            lever, velocity = _lever(one, inverse_moment), (one.obstacle_vx, one.obstacle_vy)
            bias, bias_impulse = relax_bias(
                (bias, one.bias_impulse), lever, one.mass, one.bias_speed
            )
            motion, impulse = relax((motion, one.impulse), lever, one.mass, velocity)
            has_settled &= (impulse == one.impulse) & (bias_impulse == one.bias_impulse)
            one.impulse, one.bias_impulse = impulse, bias_impulse
        if has_settled:
            break
    body.vx, body.vy, body.spin = motion
    body.bias_vx, body.bias_vy, body.bias_spin = bias
    for index in range(work.contact_count):
        one = work.contacts[index]
        remember(body, one.part, one.obstacle, one.slot, one.feature, one.impulse)
