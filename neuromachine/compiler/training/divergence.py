"""Telling a run that diverged from one that is merely noisy or slow, by its losses."""

from collections.abc import Mapping

import numpy as np

from neuromachine.errors import MachineError
from neuromachine.isa.image import Array

from .emission import ADVICE
from .plan import Course

# Multiples of the loss at the start.
_EXPLOSION, _LEAP, _RISE = 100, 10, 2
_USELESS = 0.98  # A share of the loss of the best constant answer.
_PROGRESS = 0.9  # The share to which the loss of a run that is not stuck falls in its second half.


def check_convergence(course: Course, losses: Array, weights: Mapping[str, Array]) -> None:
    """`losses` has a row for each epoch. The machine itself stops at one that is not finite."""
    means = losses.mean(axis=1, dtype=np.float64)
    first = float(losses[0, : course.batch].mean(dtype=np.float64))
    start, blind = max(first, course.learner.loss_of_zeros), course.learner.loss_of_constant
    if start and _has_diverged(means, start, _last_loss(course, losses), blind):
        raise MachineError(
            f"training diverged: the loss rose from {first:.4g} to {means.max():.4g} in epoch "
            f"{means.argmax() + 1}, and was {means[-1]:.4g} in the last, where ignoring the inputs "
            f"gives {blind:.4g}; {ADVICE}"
        )
    for name, array in weights.items():
        if not np.isfinite(array).all():
            raise MachineError(f"training diverged: {name!r} is no longer finite; {ADVICE}")


def _last_loss(course: Course, losses: Array) -> float:
    """The last epoch's. A lone epoch may recover as it goes, which its last half shows."""
    is_shuffled = (np.diff(course.order[-1]) < 0).any()  # Or else a part may hold just one class.
    skipped = losses.size // 2 if len(losses) == 1 and is_shuffled else 0
    last = losses[-1, skipped:].astype(np.float64)
    # A few confident mistakes can make a good model's mean loss huge.
    return float(min(last.mean(), 10 * np.quantile(last, 0.9)))


def _has_diverged(means: Array, start: float, end: float, blind: float) -> bool:
    """The less the loss rose, the plainer it must be that nothing was learned afterwards."""
    peak = means.max()
    if peak > _EXPLOSION * start:
        return True
    if end < _USELESS * blind:
        return False
    is_stuck = len(means) > 3 and end > _PROGRESS * means[len(means) // 2]
    # After a lucky first batch, a loss that never moves would seem to have risen.
    has_risen = peak > _RISE * max(start, min(means[0], end))
    return bool(peak > _LEAP * start or (has_risen and is_stuck))
