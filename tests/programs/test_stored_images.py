"""An image that runs again on other data gives the program's own answer, or refuses."""

import numpy as np
import pytest
from support.machines import ONE_NODE

import neuromachine as nm

X = np.random.default_rng(0).random((20, 2))
LABELLED = {"x": X, "y": np.arange(20) % 2}
THREE_CLASSES = {"y": np.arange(20) % 3}
POINTS = LABELLED | {"query": X[:3]}
NET = {"weights": [[0, 1], [1, 0]], "bias": [1, -3]}


@pytest.mark.parametrize(
    ("program", "inputs", "changes"),
    [
        ("adapt", LABELLED, THREE_CLASSES),
        ("grow", LABELLED, THREE_CLASSES),
        ("rank-features", LABELLED, THREE_CLASSES),
        ("cmac", POINTS, {"x": X * 1000}),
        ("cmac", POINTS, {"query": X[:3] + 5}),
        ("boltzmann", NET, {"weights": [[0, 1e-5], [1e-5, 0]]}),
        ("chow", {"x": [[-1], [1]], "y": [0, 1]}, {"x": [[0], [1]]}),
        ("quadratic", {"a": np.eye(2), "b": [1, 0]}, {"a": np.diag([1, -1])}),
    ],
)
def test_values_that_shaped_the_code_may_not_change(program, inputs, changes, tmp_path):
    ONE_NODE.compile(program, inputs, output=tmp_path / "stored.nmx")
    with pytest.raises(nm.InputError, match=f"the values of the input '{next(iter(changes))}'"):
        ONE_NODE.run(tmp_path / "stored.nmx", inputs | changes)


@pytest.mark.parametrize(
    ("program", "inputs", "changes"),
    [("cmac", POINTS, {"y": X[:, 0]}), ("grow", LABELLED, {"x": X[::-1] * 1000})],
)
def test_other_inputs_may(program, inputs, changes):
    image = ONE_NODE.compile(program, inputs)
    stored, fresh = (ONE_NODE.run(each, inputs | changes).outputs for each in (image, program))
    np.testing.assert_equal(stored, fresh)


def test_a_header_must_keep_the_order_of_the_columns(tmp_path):
    image = ONE_NODE.compile("trace-logic", {"rules": nm.Text("a & !b -> c"), "facts": [0, 0]})
    (facts := tmp_path / "facts.csv").write_text("a,b\n1,0\n")
    assert ONE_NODE.run(image, {"facts": facts}).outputs["conclusions"].tolist() == [[1]]
    facts.write_text("b,a\n0,1\n")
    with pytest.raises(nm.InputError, match="as a, b, and not as b, a"):
        ONE_NODE.run(image, {"facts": facts})


def test_an_image_takes_the_header_that_it_was_compiled_with(tmp_path):
    (facts := tmp_path / "facts.csv").write_text("B,A\n0,1\n")
    image = ONE_NODE.compile("trace-logic", {"rules": nm.Text("a & !b -> c"), "facts": facts})
    assert ONE_NODE.run(image, {"facts": facts}).outputs["conclusions"].tolist() == [[1]]
