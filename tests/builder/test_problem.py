import re

import numpy as np
import pytest

import neuromachine as nm

SETTINGS = nm.Machine().settings


def example(generator):
    return {"a": generator.random((3, 2)), "b": generator.random(3)}


def take(given, seed=0, **inputs):
    job = nm.Job(SETTINGS, {name: np.asarray(x) for name, x in given.items()}, seed)
    return nm.take_inputs(job, example, **(inputs or {"a": "m n", "b": "m"}))


def test_the_example_follows_the_seed():
    first, again, other = take({}), take({}), take({}, seed=1)
    assert first["a"].dtype == np.float32
    assert (first["a"] == again["a"]).all()
    assert (first["a"] != other["a"]).all()


def test_an_absent_optional_input_is_not_taken_from_the_example():
    assert list(take({"a": [[1]]}, a="m n", b=nm.Input("m", optional=True))) == ["a"]


def test_the_only_input_needs_no_name():
    assert take({"": [1, 2]}, x="n")["x"].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("axes", "given", "taken"),
    [
        ("n", (3, 1), (3,)),
        ("n", (1, 3), (3,)),
        ("n", (1, 1), (1,)),
        ("", (1, 1), ()),
        ("m n", (), (1, 1)),
        ("m n", (3, 1), (3, 1)),
        ("m? n", (3,), (1, 3)),
        ("m n?", (3,), (3, 1)),
        ("m n?", (1, 3), (1, 3)),
    ],
)
def test_axes_of_one_come_and_go(axes, given, taken):
    assert take({"x": np.ones(given)}, x=axes)["x"].shape == taken


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"a": [[1]]}, "missing: b; add --input b=FILE"),
        ({"": [[1]]}, "name each input"),
        ({"c": [[1]]}, "unknown input 'c'"),
        ({"a": [1, 2], "b": [1]}, "'a' has shape (2,), but needs (m, n)"),
        ({"a": [[1, 2]], "b": [1, 2]}, "'b' has shape (2,), but needs (m), and 'a' has m = 1"),
        ({"a": np.ones((0, 2)), "b": []}, "'a' is empty"),
        ({"a": [[1, np.nan]], "b": [1]}, "must be finite, but a[0, 1] is nan"),
        ({"a": [[1e300]], "b": [1]}, "float32, which cannot hold 1e+300"),
    ],
)
def test_inputs_that_do_not_fit_are_refused(given, message):
    with pytest.raises(nm.InputError, match=re.escape(message)):
        take(given)


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ("n 3", "needs (n, 3)"),
        ("n n", "needs (n, n), and 'x' has n = 1"),
        (nm.Input("m n", low=1), "at least 1, but x[0, 1] is 0.5"),
        (nm.Input("m n", high=0.75), "at most 0.75, but x[0, 0] is 1.0"),
        (nm.Input("m n", among=(-1, 1)), "-1 or 1, but x[0, 1] is 0.5"),
        (nm.Input("m n", "int8"), "int8, which cannot hold 0.5"),
    ],
)
def test_an_input_is_held_to_its_description(form, message):
    with pytest.raises(nm.InputError, match=re.escape(message)):
        take({"x": [[1, 0.5]]}, x=form)


def test_a_finished_image_does_not_mix_its_example_with_the_users_arrays():
    machine = nm.Machine()
    image = machine.compile("linear-system", params={"m": 1, "n": 1})
    assert machine.run(image, {"a": [[2]], "b": [6]}).outputs["x"] == 3
    with pytest.raises(nm.InputError, match="missing: b"):
        machine.run(image, {"a": [[2]]})
