"""From the user's parameters and data to a whole design, or to a refusal."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, fields, replace
from inspect import Parameter, signature
from typing import Any, TypeVar, get_args

import numpy as np
from numpy.typing import NDArray

import neuromachine as nm

from .design import Design
from .refusals import check_design, check_labels

Arrays = Mapping[str, NDArray[Any]]
Build = TypeVar("Build", bound=Callable[..., nm.Image])

_LISTS = {each.name for each in fields(Design) if ... in get_args(each.type)}


def takes_a_design(build: Build) -> Build:
    """Declare the fields of `Design` as `build`'s `**choices`. Those not given come as None."""
    *declared, _ = signature(build).parameters.values()
    for each in fields(Design):
        kind: Any = each.type
        kind = kind | get_args(kind)[0] if each.name in _LISTS else kind
        declared.append(
            Parameter(each.name, Parameter.KEYWORD_ONLY, default=None, annotation=kind | None)
        )
    vars(build)["__signature__"] = signature(build).replace(parameters=declared)
    return build


def choose(given: Mapping[str, Any], suggested: Mapping[str, Any], data: Arrays) -> Design:
    """The user's choices come first, then an example's, then what those and the data imply."""
    given = {
        name: (value,) if name in _LISTS and np.isscalar(value) else value
        for name, value in given.items()
        if value is not None
    }
    chosen = {**suggested, **given}
    design = Design(**chosen)
    for implication in (_by_structure, _by_data, _by_search, _by_freedom):
        design = replace(design, **(implication(design, data) | chosen))
    check_design(design, given, data)
    return design


def described(design: Design) -> dict[str, Any]:
    """The four main choices, and the others that are not at their defaults."""
    main, plain = ("structure", "criterion", "search", "teacher"), asdict(Design())
    return {name: x for name, x in asdict(design).items() if name in main or x != plain[name]}


def _by_structure(design: Design, data: Arrays) -> dict[str, Any]:
    implied: dict[str, Any] = {}
    if design.structure == "centres":
        implied["teacher"] = "absent"
    if design.structure == "centres" or design.teacher == "absent":
        implied["initial"] = "samples"
    if design.structure == "continuum":
        implied["hidden"] = (16,)
    if design.structure == "feedback" or design.teacher == "drifting":
        implied["order"] = "given"
    if design.outputs == "continuous":
        implied["criterion"] = "r2"
    if design.losses or design.reject is not None:
        implied["criterion"] = "risk"
    if design.cap is not None:
        implied["criterion"] = "constrained"
    return implied


def _by_data(design: Design, data: Arrays) -> dict[str, Any]:
    implied: dict[str, Any] = {"initial": "given"} if "start" in data else {}
    if "y" in data:
        implied["channels"] = data["y"].shape[1]
    if "y" in data and design.outputs != "continuous":
        check_labels(data["y"])
        implied["classes"] = max(2, int(data["y"].max()) + 1)
    return implied


def _by_search(design: Design, data: Arrays) -> dict[str, Any]:
    samples, implied = len(data["x"]), dict[str, Any]()
    if design.is_analogue:
        # Standardised inputs make the curvature at most twice the last layer's number of weights.
        widths = (data["x"].shape[1], *design.hidden)
        reads = widths[-1] if design.structure == "layered" else sum(widths)
        implied["rate"] = (min(design.rate[0], 0.5 / (reads + 1)),)
    if design.search == "second-order":
        implied |= {"steps": 30, "batch": samples, "rate": (1.0,)}
    if design.search == "restarts":
        implied["restarts"] = 16
    if design.teacher == "drifting":
        implied["steps"] = -(-samples // design.batch)
    if design.teacher == "absent":
        implied["trust"] = 0.0
    return implied | {"signs": design.activation == "sign" and not design.is_analogue}


def _by_freedom(design: Design, data: Arrays) -> dict[str, Any]:
    """Inputs are standardised unless something is said about the weights, or depends on scale."""
    is_free = design.learn == "all" and design.total is None and design.bounds is None
    needs_scale = design.structure == "centres" or design.teacher == "drifting"
    return {"standardise": is_free and not needs_scale and design.initial != "given"}
