"""What the teacher says of each sample, and how much each sample counts."""

import numpy as np

import neuromachine as nm

from .design import Design
from .samples import Rows


def told(design: Design, rows: Rows) -> nm.View | None:
    """The teacher's `y`. An unreliable one errs afresh each time, to any other class alike."""
    if rows.y is None or design.teacher == "absent":
        return None
    if design.teacher != "unreliable":
        return rows.y
    code, classes = rows.code, design.classes
    right = float(np.interp(design.qualification, (-1, 0, 1), (0, 1 / classes, 1)))
    shift, labels = rows.tensor(design.channels), rows.tensor(design.channels, dtype="int32")
    # Chances below `right` shift the label by 0, and the rest evenly by 1 to `classes - 1`.
    code.random(shift)
    spread = (classes - 1) / (1 - right) if right < 1 else 0.0
    code.muladd(shift, shift, spread, 1 - right * spread if spread else 0.0)
    code.activate("floor", shift, shift)
    code.clamp(shift, shift, 0, classes - 1)
    code.lane("add", labels, rows.y, shift)
    code.lane("mod", labels, labels, classes)
    return labels


def targets(design: Design, rows: Rows, labels: nm.View) -> nm.View:
    """What the output neurons should give. For classes, 1 on the class's own and -1 elsewhere."""
    if design.outputs != "classes":
        return labels
    own = np.arange(design.classes, dtype=np.int32)[-design.output_neurons :]
    wanted = rows.tensor(design.output_neurons)
    rows.code.compare(wanted, labels, "==", rows.code.constant(own))
    rows.code.muladd(wanted, wanted, 2, -1)
    return wanted


def portions(design: Design, rows: Rows) -> nm.View:
    """Each sample's part in the block's mean, as a column.

    For drifting patterns, the mean gives way to a least-squares line read at the block's end.
    """
    code, portion, m = rows.code, rows.tensor(1), rows.size
    if design.teacher != "drifting":
        code.lane("div", portion, 1.0, m)
        return portion
    code.enumerate(portion, rows.held_before(rows.first))
    code.muladd(portion, portion, rows.hands, rows.seat - rows.first + 1)
    code.muladd(portion, portion, 6, -2 * m - 2)
    code.lane("div", portion, portion, m * (m + 1))
    return portion
