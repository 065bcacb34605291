"""The end of a step: the replicas add up their gradients, and the weights move."""

from neuromachine.builder import Code, Share, collectives
from neuromachine.builder.arithmetic import Number
from neuromachine.builder.collectives.operations import is_long
from neuromachine.isa.operands import View

from .plan import Course, Plan
from .storage import Resident
from .survivors import Survivors

ALL_REDUCE, UPDATE = "(all-reduce)", "(update)"


def update(
    plan: Plan, code: Code, resident: Resident, count: Number, survivors: Survivors | None
) -> None:
    """Move a node's weights, whose gradient over all replicas is a sum for `count` samples."""
    weights, gradient = resident
    has_replicas = plan.mapping.replicas > 1
    with code.layer(ALL_REDUCE):
        if survivors:
            survivors.all_reduce(gradient)
        elif has_replicas and is_long(code, gradient):
            # Halfway through a long all-reduce each sum is on one node, so only that one moves
            # its weight. The second half then carries weights in place of gradients.
            mine = Share(code, weights.size)
            collectives.reduce_scatter(code, gradient)
            _descend(plan.course, code, mine.of(weights), mine.of(gradient), mine.tensor(), count)
            collectives.all_gather(code, weights)
            return
        elif has_replicas:
            collectives.all_reduce(code, gradient)
    _descend(plan.course, code, weights, gradient, code.tensor(weights.size), count)


def _descend(
    course: Course, code: Code, weights: View, gradient: View, velocity: View, count: Number
) -> None:
    factor = code.tensor(())
    with code.layer(UPDATE):
        if course.momentum:
            code.lane("div", factor, 1.0, count)
            code.lane("mul", velocity, velocity, course.momentum)
            code.muladd(velocity, gradient, factor, velocity)
            code.muladd(weights, velocity, -course.rate, weights)
        else:
            code.lane("div", factor, -course.rate, count)
            code.muladd(weights, gradient, factor, weights)
