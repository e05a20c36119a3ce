"""Groups envs by their kind of contact, so that each vector's lanes take one branch."""

from envcore_pusht.engines.compiled import physics
from envcore_pusht.engines.compiled.coasting import coast
from envcore_pusht.engines.compiled.contacts import is_in_the_open
from envcore_pusht.engines.compiled.pushing import push
from envcore_pusht.engines.compiled.vectors import vec_at
from envcore_pusht.engines.jit import inlined, kernel
from envcore_pusht.engines.wide import WIDTH
from envcore_pusht.task.array_types import Array, Record


@inlined
def _step(scenes: Array, bodies: Array, rows: Array, actions: Array, work: Record) -> None:
    """Step each env once: in a group that coasts, in a group that pushes, or alone at a wall."""
    resting, others, resting_count, other_count = work.waiting[0], work.waiting[1], 0, 0
    for index in range(len(rows)):
        row, is_last = rows[index], index == len(rows) - 1
        scene, body = scenes[row], bodies[row]
        target = physics.begin_step(scene, work, vec_at(actions, row))
        if is_in_the_open(body):
            rests = physics.block_rests_in_the_open(body)
            resting[resting_count] = others[other_count] = row  # only one of the two is counted
            resting_count, other_count = resting_count + rests, other_count + (not rests)
        else:  # the lanes would hand it back at each physics step
            physics.step_alone(scene, body, work, target)
            physics.keep_ticks(scene, body, work)
        if resting_count == WIDTH or is_last:
            near = coast(scenes, bodies, resting[:resting_count], work)
            for lane in range(resting_count):
                others[other_count] = resting[lane]
                other_count += near >> lane & 1
            resting_count = 0
        while other_count >= WIDTH or (is_last and other_count > 0):
            first = max(other_count - WIDTH, 0)
            push(scenes, bodies, others[first:other_count], work)
            other_count = first


@kernel
def advance(
    scenes: Array, bodies: Array, rows: Array, actions: Array, works: Array, trace: Array
) -> None:
    """Step envs as `physics.advance` does, with the same numbers, several at a time."""
    for step in range(len(actions)):
        _step(scenes, bodies, rows, actions[step], works[0])
        if len(trace):
            for row in rows:
                trace[step, row] = scenes[row]
