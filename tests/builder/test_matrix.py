import numpy as np
import pytest
from support.machines import ONE_NODE, on_any_machine

import neuromachine as nm
from neuromachine import collectives


@on_any_machine
def test_products_with_a_matrix_and_its_transpose(machine):
    def build(job):
        builder = nm.Builder(job.settings)
        code = builder.code()
        a = nm.Matrix.feed(code, builder.input("a", (7, 3)))
        x, y = code.constant([1.0, 2.0, 3.0], writable=True), code.tensor(7)
        a.times(y, x)
        a.T.times(x, y)
        collectives.collect(code, builder.output("x", (3,)), x, machine.topology.count - 1)
        return builder.image()

    a = np.arange(21).reshape(7, 3)
    assert (machine.run(build, a).outputs["x"] == a.T @ a @ [1, 2, 3]).all()


def positive(job):
    builder = nm.Builder(job.settings)
    code = builder.code()
    code.require(collectives.feed(code, builder.input("x", (2,))), ">", 0, "not positive")
    return builder.image()


@pytest.mark.parametrize("last", [0, np.nan])
def test_a_requirement_holds_for_every_element(last):
    ONE_NODE.run(positive, [1, 2])
    with pytest.raises(nm.MachineError, match="not positive"):
        ONE_NODE.run(positive, [1, last])
