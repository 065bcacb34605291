"""Which samples a micro-batch has. Nodes and host work it out alike, from counters."""

from neuromachine.builder import Variable
from neuromachine.builder.arithmetic import Number, modulo, over, plus, smaller, times

from .plan import Course, Plan


def batch_of(course: Course, step: Number) -> tuple[Number, Number]:
    """A step's first position in the order of all epochs, and its number of samples."""
    samples = course.order.shape[1]
    if samples % course.batch == 0:
        return times(step, course.batch), course.batch
    first = times(modulo(step, course.steps_an_epoch), course.batch)
    earlier = times(over(step, course.steps_an_epoch), samples)
    return plus(earlier, first), smaller(samples - first, course.batch)


def share_of(plan: Plan, count: Number, replica: Variable) -> tuple[Number, Number]:
    """A replica's first position in a batch of `count` samples, and how many it takes."""
    replicas = plan.mapping.replicas
    if replicas == 1:
        return 0, count
    first = over(replica * count, replicas)
    return first, over((replica + 1) * count, replicas) - first


def micro_batch_of(plan: Plan, count: Number, number: Number) -> tuple[Number, Number]:
    """The same for a micro-batch in a share of `count`. Those beyond its end are empty."""
    if plan.rounds == plan.window == 1:
        return 0, count
    assert isinstance(number, Variable)
    first = number.code.calculate("min", times(number, plan.micro_batch), count)
    return first, smaller(count - first, plan.micro_batch)
