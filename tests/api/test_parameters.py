from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pytest
from msgspec import Meta

from neuromachine.api.parameters import bind, parameters_of
from neuromachine.errors import InputError


def build(
    job,
    *,
    steps: Annotated[int, Meta(ge=1)] = 1,
    rate: "float" = 0.5,
    kind: Literal["a", "b"] = "a",
    layers: tuple[int, ...] = (4, 2),
    limit: int | None = None,
    model: Path = Path("m.onnx"),
    loud=False,
    sizes=(1.0, 2.0),
):
    raise NotImplementedError


@pytest.mark.parametrize(
    ("name", "given", "value"),
    [
        ("steps", "12", 12),
        ("steps", np.int64(12), 12),
        ("rate", "1e-3", 0.001),
        ("kind", "b", "b"),
        ("layers", "784,256,10", (784, 256, 10)),
        ("layers", "[784, 10]", (784, 10)),
        ("layers", [3, 2], (3, 2)),
        ("layers", "(3,)", (3,)),
        ("layers", "[]", ()),
        ("limit", "7", 7),
        ("model", "a/b.onnx", Path("a/b.onnx")),
        ("loud", "false", False),
        ("sizes", "3", (3.0,)),
    ],
)
def test_values_follow_their_annotations(name, given, value):
    assert repr(bind(parameters_of(build), {name: given})[name]) == repr(value)


@pytest.mark.parametrize(
    ("name", "given", "message"),
    [
        ("step", "1", "unknown parameter 'step'; choose from: steps, rate"),
        ("steps", "0", "steps must be a whole number from 1, not '0'"),
        ("steps", "1.5", "whole number"),
        ("kind", "c", "kind must be one of a, b, not 'c'"),
        ("layers", "4x2", "values with commas between them, each a whole number"),
        ("layers", "4,,2", "values with commas between them"),
        ("loud", "very", "true or false"),
    ],
)
def test_bad_values_name_the_choices(name, given, message):
    with pytest.raises(InputError, match=message):
        bind(parameters_of(build), {name: given})


def test_a_parameter_without_a_default_is_required():
    with pytest.raises(InputError, match="--param size=VALUE"):
        bind(parameters_of(lambda job, size: None), {})
