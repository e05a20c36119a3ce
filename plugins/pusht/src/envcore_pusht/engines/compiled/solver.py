"""Sequential impulses on the one body that can be pushed, without friction or bounce."""

from typing import TypeAlias

from envcore_pusht.engines.compiled.vectors import add, cross, dot, perp, scale, sub
from envcore_pusht.engines.jit import inlined, inner
from envcore_pusht.task import world
from envcore_pusht.task.array_types import Record

_INVERSE_MASS = 1.0 / world.BLOCK_MASS
_OVERLAP_UNDONE = 1.0 - world.COLLISION_BIAS**world.DT  # per physics step


Motion: TypeAlias = tuple[float, float, float]  # velocity x, y and spin
_STILL = (0.0, 0.0, 0.0)


@inlined
def _push(motion: Motion, contact: Record, impulse: float) -> Motion:
    push = scale((contact.normal_x, contact.normal_y), impulse)
    turn = contact.inverse_moment * cross((contact.arm_x, contact.arm_y), push)
    vx, vy = add((motion[0], motion[1]), scale(push, _INVERSE_MASS))
    return vx, vy, motion[2] + turn


@inlined
def _prepare(body: Record, contact: Record) -> None:
    arm, normal = (contact.arm_x, contact.arm_y), (contact.normal_x, contact.normal_y)
    leverage = cross(arm, normal)
    contact.mass = 1.0 / (_INVERSE_MASS + contact.inverse_moment * leverage * leverage)
    arms = sub(arm, (contact.obstacle_arm_x, contact.obstacle_arm_y))
    distance = dot(add(arms, (body.x - contact.origin_x, body.y - contact.origin_y)), normal)
    contact.bias_speed = -_OVERLAP_UNDONE * min(0.0, distance + world.COLLISION_SLOP) / world.DT
    contact.bias_impulse = 0.0


@inlined
def _remember_impulses(body: Record, work: Record) -> None:
    for index in range(work.contact_count):
        contact = work.contacts[index]
        part, obstacle = contact.part, contact.obstacle
        if body.touched_at[part, obstacle] != body.clock:
            body.touched_at[part, obstacle] = body.clock
            body.features[part, obstacle, 0] = body.features[part, obstacle, 1] = -1
        body.features[part, obstacle, contact.slot] = contact.feature
        body.impulses[part, obstacle, contact.slot] = contact.impulse


@inlined
def _relax(contact: Record, motion: Motion, impulse: float, is_bias: bool) -> tuple[Motion, float]:
    """One correction of a contact's accumulated impulse, or of its bias impulse."""
    normal, tangent = (contact.normal_x, contact.normal_y), perp((contact.arm_x, contact.arm_y))
    point_velocity = add((motion[0], motion[1]), scale(tangent, motion[2]))
    if is_bias:
        wanted = impulse + (contact.bias_speed - dot(point_velocity, normal)) * contact.mass
    else:
        approach = sub(point_velocity, (contact.obstacle_vx, contact.obstacle_vy))
        wanted = impulse - dot(approach, normal) * contact.mass
    new = wanted if wanted > 0.0 else 0.0
    return _push(motion, contact, new - impulse), new


@inlined
def _iterate_one(contact: Record, motion: Motion) -> tuple[Motion, Motion]:
    """The usual case. One contact settles at once, but for a last bit that may flip for ever."""
    bias, impulse, bias_impulse = _STILL, contact.impulse, 0.0
    for _ in range(world.SOLVER_ITERATIONS // 2):
        before = (*motion, *bias, impulse, bias_impulse)
        bias, half_bias = _relax(contact, bias, bias_impulse, True)
        motion, half = _relax(contact, motion, impulse, False)
        bias, bias_impulse = _relax(contact, bias, half_bias, True)
        motion, impulse = _relax(contact, motion, half, False)
        settled = (impulse == half) & (bias_impulse == half_bias)
        if settled or before == (*motion, *bias, impulse, bias_impulse):
            break
    contact.impulse = impulse
    return motion, bias


@inner
def _iterate_many(work: Record, motion: Motion) -> tuple[Motion, Motion]:
    bias = _STILL
    for _ in range(world.SOLVER_ITERATIONS):
        for index in range(work.contact_count):
            contact = work.contacts[index]
            bias, contact.bias_impulse = _relax(contact, bias, contact.bias_impulse, True)
            motion, contact.impulse = _relax(contact, motion, contact.impulse, False)
    return motion, bias


@inner
def solve(scene: Record, body: Record, work: Record) -> None:
    motion = (body.vx, body.vy, body.spin)
    for index in range(work.contact_count):
        contact = work.contacts[index]
        contact.inverse_moment = 1.0 / scene.moment
        _prepare(body, contact)
        if contact.persists:
            motion = _push(motion, contact, contact.impulse)
    if work.contact_count == 1:
        motion, bias = _iterate_one(work.contacts[0], motion)
    else:
        motion, bias = _iterate_many(work, motion)
    body.vx, body.vy, body.spin = motion
    body.bias_vx, body.bias_vy, body.bias_spin = bias
    _remember_impulses(body, work)
