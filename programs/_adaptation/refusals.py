"""The combinations of choices that mean nothing."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

import neuromachine as nm

from .design import Design

MOST_CLASSES = 4096

_NEURONS = ("layered", "cross", "feedback", "continuum", "integral")
_SOFT = ("tanh", "arctan", "ramp")
_TAUGHT = ("exact", "unreliable", "drifting")
_FIRST_ORDER = ("gradient", "probing", "restarts")
_SQUARES = ("r2", "r4", "risk", "constrained")
_SELF_LEARNING = {"criterion": ("r4",), "outputs": ("classes",)}
_ONE_FREE_START = {"restarts": (1,), "history": (False,), "total": (None,), "bounds": (None,)}

Needs = Mapping[str, tuple[Any, ...]]

# What a choice needs of the others.
_NEEDS: dict[tuple[str, Any], Needs] = {
    ("structure", "feedback"): {"order": ("given",)},
    ("structure", "centres"): {
        "teacher": ("absent",),
        "initial": ("samples", "random", "given"),
        "learn": ("all",),
        "standardise": (False,),
        "regions": (False,),
    },
    ("outputs", "classes"): {"channels": (1,)},
    ("outputs", "levels"): {"criterion": ("r1", "r2", "r3", "r4")},
    ("outputs", "continuous"): {
        "criterion": ("r1", "r2", "r3", "r4"),
        "teacher": ("exact", "drifting"),
    },
    ("criterion", "constrained"): {"classes": (2,), "restarts": (1,)},
    ("teacher", "absent"): _SELF_LEARNING,
    ("teacher", "drifting"): {
        "criterion": _SQUARES,
        "search": ("gradient",),
        "order": ("given",),
        "restarts": (1,),
        "standardise": (False,),
        "regions": (False,),
    },
    ("search", "second-order"): {"criterion": _SQUARES, "total": (None,), "bounds": (None,)},
    ("initial", "means"): {
        "outputs": ("classes",),
        "teacher": _TAUGHT,
        "hidden": ((),),
        "structure": ("layered", "cross", "feedback"),
        "learn": ("all",),
    },
    ("standardise", True): {
        "initial": ("random", "zero", "samples", "means"),
        "learn": ("all",),
        "total": (None,),
        "bounds": (None,),
    },
    ("history", True): {"restarts": (1,)},
    ("regions", True): {"activation": ("sign",), "outputs": ("classes", "levels")},
}

# Where a parameter has any effect.
_APPLIES: dict[str, Needs] = {
    "hidden": {"structure": _NEURONS},
    "activation": {"structure": _NEURONS},
    "slope": {"structure": _NEURONS, "activation": _SOFT},
    "classes": {"outputs": ("classes", "levels")},
    "doublings": {"structure": ("continuum",)},
    "goal": {"structure": ("continuum",)},
    "signs": {"structure": _NEURONS, "search": ("gradient", "restarts")},
    "losses": {"criterion": ("risk", "constrained")},
    "reject": {"criterion": ("risk",)},
    "cap": {"criterion": ("constrained",)},
    "capped": {"criterion": ("constrained",)},
    "qualification": {"teacher": ("unreliable",)},
    "trust": {"teacher": ("unreliable",)},
    "probe": {"search": ("probing",)},
    "span": {"initial": ("random", "samples")},
}


def check_labels(y: NDArray[Any]) -> None:
    if np.isin(y, (-1, 1)).all():
        return
    if (wrong := (y != np.round(y)) | (y < 0) | (y >= MOST_CLASSES)).any():
        raise nm.InputError(
            f"input 'y' must hold class numbers from 0 to {MOST_CLASSES - 1}, or -1 and 1, but "
            f"row {np.argwhere(wrong)[0, 0]} has {y[wrong][0]:g}; "
            "for real targets, add --param outputs=continuous"
        )


def check_design(design: Design, given: Mapping[str, Any], data: Mapping[str, Any]) -> None:
    for name, value in given.items():
        if not isinstance(value, str) and not np.isfinite(value).all():
            raise nm.InputError(f"{name} must be finite, not {_shown(value)}")
        _require(design, name, _APPLIES.get(name, {}))
    for (name, value), needs in _NEEDS.items():
        if getattr(design, name) == value:
            _require(design, f"{name}={_shown(value)}", needs)
    _check_sizes(design)
    _check_losses(design)
    for reason, needs in _further_needs(design).items():
        _require(design, reason, needs)
    _check_data(design, data)


def _further_needs(design: Design) -> dict[str, Needs]:
    """Needs that arise from several choices at once."""
    needs: dict[str, Needs] = {}
    if design.structure != "centres" and design.trust != 1:
        reason = "self-learning in neurons (structure=centres takes any number of classes)"
        needs[reason] = {**_SELF_LEARNING, "classes": (2,), "search": _FIRST_ORDER}
    if design.search == "second-order" and not design.is_analogue:
        needs["search=second-order on the error after the activation"] = {
            "activation": _SOFT,
            "outputs": ("classes", "continuous"),
        }
    if design.search == "second-order" and design.hidden:
        needs["search=second-order with hidden layers"] = {"activation": _SOFT}
    if design.decides_by_losses:
        needs["risk with more than two classes or decisions"] = {
            "criterion": ("risk",),
            "activation": _SOFT,
        }
    if design.doublings:
        needs["doubling"] = {
            **_ONE_FREE_START,
            "teacher": ("exact", "unreliable"),
            "trust": (1,),
            "criterion": ("r1", "r2", "r3", "r4", "risk"),
            "initial": ("random", "samples"),
        }
    if design.hidden and design.steps and design.learn == "all":
        needs["telling hidden neurons apart"] = {"initial": ("random", "samples", "given")}
    if design.restarts > 1 and design.order == "given":
        needs["restarting on samples in the given order"] = {"initial": ("random", "samples")}
    return needs


def _check_sizes(design: Design) -> None:
    layers, least = len(design.hidden) + 1, 1 if design.structure == "centres" else 2
    if len(design.rate) not in (1, layers):
        raise nm.InputError(f"rate needs one value, or one for each of the {layers} layers")
    if design.structure == "continuum" and layers != 2:
        raise nm.InputError("structure=continuum needs one number in hidden: that of its segments")
    if not least <= design.classes <= MOST_CLASSES:
        raise nm.InputError(f"classes must be from {least} to {MOST_CLASSES}, not {design.classes}")
    if design.span[0] > design.span[1]:
        raise nm.InputError(f"span is LOW,HIGH, so it cannot be {_shown(design.span)}")


def _check_losses(design: Design) -> None:
    if not design.has_risk:
        return
    decisions, spare = divmod(len(design.losses), design.classes)
    if design.losses and (spare or decisions < design.classes):
        raise nm.InputError(
            f"losses needs {design.classes} rows of {design.classes} or more values, one row "
            f"after another, but has {len(design.losses)} values"
        )
    losses = design.loss_matrix
    if not design.decides_by_losses and (losses.diagonal() >= losses[:, ::-1].diagonal()).any():
        raise nm.InputError("in losses, a wrong decision must cost more than the right one")


def _check_data(design: Design, data: Mapping[str, Any]) -> None:
    samples = len(data["x"])
    if design.initial == "given" and "start" not in data:
        raise nm.InputError("initial=given needs --input start=FILE")
    if design.teacher == "drifting" and design.steps != -(-samples // design.batch):
        raise nm.InputError("teacher=drifting passes once through the samples; leave out steps")
    if design.structure == "centres" and design.classes > samples and design.steps:
        raise nm.InputError(f"{design.classes} centres need as many samples, not {samples}")
    if "y" in data and design.structure != "centres":
        _check_targets(design, data["y"])
    elif design.teacher != "absent" and (design.steps or design.initial != "given"):
        raise nm.InputError(
            "missing: y; add --input y=FILE, or learn without it by --param teacher=absent, "
            "or run given weights by --param steps=0"
        )
    elif design.teacher != "absent":
        _require(design, "a run without y", {"restarts": (1,), "teacher": ("exact",)})


def _check_targets(design: Design, y: NDArray[Any]) -> None:
    _require(design, f"y, of shape {y.shape},", {"channels": (y.shape[1],)})
    if design.outputs != "continuous" and y.max() >= design.classes:
        raise nm.InputError(f"y has the class {y.max():g}, but classes is {design.classes}")
    if design.outputs == "continuous" and np.abs(y).max() > 1:
        _require(design, "y beyond the activation's range of -1 to 1", {"criterion": ("r1", "r2")})


def _require(design: Design, subject: str, needs: Needs) -> None:
    for name, allowed in needs.items():
        if (value := getattr(design, name)) not in allowed:
            choices = " or ".join(map(_shown, allowed))
            raise nm.InputError(f"{subject} needs {name} to be {choices}, not {_shown(value)}")


def _shown(value: Any) -> str:
    if isinstance(value, tuple):
        return ",".join(map(_shown, value)) or "empty"
    return "unset" if value is None else str(value).lower()
