"""Sequential impulses on the one body that can be pushed, without friction or bounce."""

from envcore_pusht import world
from envcore_pusht.compiled.vectors import Vec, add, cross, dot, perp, scale, sub
from envcore_pusht.jit import Record, inner

_INVERSE_MASS = 1.0 / world.BLOCK_MASS
_INVERSE_MOMENT = 1.0 / world.BLOCK_MOMENT
_OVERLAP_UNDONE = 1.0 - world.COLLISION_BIAS**world.DT  # per physics step


@inner
def _push(velocity: Vec, spin: float, contact: Record, impulse: float) -> tuple[Vec, float]:
    push = scale((contact.normal_x, contact.normal_y), impulse)
    turn = _INVERSE_MOMENT * cross((contact.arm_x, contact.arm_y), push)
    return add(velocity, scale(push, _INVERSE_MASS)), spin + turn


@inner
def _prepare(body: Record, contact: Record) -> None:
    arm, normal = (contact.arm_x, contact.arm_y), (contact.normal_x, contact.normal_y)
    leverage = cross(arm, normal)
    contact.mass = 1.0 / (_INVERSE_MASS + _INVERSE_MOMENT * leverage * leverage)
    arms = sub(arm, (contact.obstacle_arm_x, contact.obstacle_arm_y))
    distance = dot(add(arms, (body.x - contact.origin_x, body.y - contact.origin_y)), normal)
    contact.bias_speed = -_OVERLAP_UNDONE * min(0.0, distance + world.COLLISION_SLOP) / world.DT
    contact.bias_impulse = 0.0


@inner
def _remember_impulses(body: Record, work: Record) -> None:
    for index in range(work.contact_count):
        contact = work.contacts[index]
        part, obstacle = contact.part, contact.obstacle
        if body.touched_at[part, obstacle] != body.clock:
            body.touched_at[part, obstacle] = body.clock
            body.features[part, obstacle, 0] = body.features[part, obstacle, 1] = -1
        body.features[part, obstacle, contact.slot] = contact.feature
        body.impulses[part, obstacle, contact.slot] = contact.impulse


@inner
def solve(body: Record, work: Record) -> None:
    velocity, spin = (body.vx, body.vy), body.spin
    bias_velocity, bias_spin = (0.0, 0.0), 0.0
    for index in range(work.contact_count):
        contact = work.contacts[index]
        _prepare(body, contact)
        if contact.persists:
            velocity, spin = _push(velocity, spin, contact, contact.impulse)

    for _ in range(world.SOLVER_ITERATIONS):
        changed = False
        for index in range(work.contact_count):
            contact = work.contacts[index]
            normal = (contact.normal_x, contact.normal_y)
            tangent = perp((contact.arm_x, contact.arm_y))
            bias_speed = dot(add(bias_velocity, scale(tangent, bias_spin)), normal)
            point_velocity = add(velocity, scale(tangent, spin))
            speed = dot(sub(point_velocity, (contact.obstacle_vx, contact.obstacle_vy)), normal)

            old_bias, old = contact.bias_impulse, contact.impulse
            new_bias = max(old_bias + (contact.bias_speed - bias_speed) * contact.mass, 0.0)
            new = max(old - speed * contact.mass, 0.0)
            contact.bias_impulse, contact.impulse = new_bias, new
            bias_velocity, bias_spin = _push(bias_velocity, bias_spin, contact, new_bias - old_bias)
            velocity, spin = _push(velocity, spin, contact, new - old)
            changed |= (new != old) | (new_bias != old_bias)
        if not changed:  # every further pass would repeat this one
            break

    (body.vx, body.vy), body.spin = velocity, spin
    (body.bias_vx, body.bias_vy), body.bias_spin = bias_velocity, bias_spin
    _remember_impulses(body, work)
