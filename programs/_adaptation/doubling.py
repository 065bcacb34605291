"""A continuum of neurons, divided more finely until its error meets a goal."""

from dataclasses import replace

import neuromachine as nm

from .assessment import error_of
from .criterion import Functional
from .design import Design
from .learner import Learner
from .samples import Rows


def with_segments_doubled(design: Design, times: int) -> Design:
    return replace(design, hidden=(design.hidden[0] << times,))


def double_until_good(design: Design, whole: Rows) -> tuple[Learner, nm.View]:
    """The result on the finest division, and the number of segments that it really has."""
    code, segments = whole.code, whole.code.tensor((), "int32")
    finest = Learner(with_segments_doubled(design, design.doublings), whole, None)
    is_good = code.tensor((), "int8")
    with code.repeat(1):
        for times in range(design.doublings + 1):
            learner = Learner(with_segments_doubled(design, times), whole, None)
            learner.initialise(learner.weights)
            learner.descend()
            _refine(finest, learner)
            code.copy(segments, learner.design.hidden[0])
            functional = Functional(learner.structure, learner.weights, learner.state, whole)
            code.compare(is_good, error_of(functional.signals), "<=", design.goal)
            code.leave_if(code.load(is_good), "==", 1)
    return finest, segments


def _refine(fine: Learner, coarse: Learner) -> None:
    """Repeating each segment leaves the integral as it is."""
    (fine_hidden, fine_output), (hidden, output) = (
        [layer.of(each.weights) for layer in each.structure.layers] for each in (fine, coarse)
    )
    segments, columns = hidden.fixed_shape
    repeats = fine.design.hidden[0] // segments
    fine.code.copy(fine_hidden.reshape(segments, repeats, columns), hidden[:, None])
    groups = fine_output.strided(
        (fine_output.shape[0], segments, repeats), (fine_output.strides[0], repeats, 1)
    )
    fine.code.copy(groups, output[:, :-1, None])
