"""Choosing a mapping for training: by its name, or by timing a few steps under each."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from neuromachine.errors import InputError
from neuromachine.isa.image import Image
from neuromachine.machine.damage import usable_nodes

from ..costs import Costs
from ..layout import ceil_div
from ..mapping import MAX_WIDTH, Predict
from ..partition import Aim
from ..plan import Mapping
from ..stages import useful_stages
from .emission import emit
from .learner import forward_pass
from .plan import Course, Plan

_PURE = ("data", "tensor", "pipeline")
_STEPS_TIMED = 2


def compile_course(course: Course, asked: str, predict: Predict) -> Image:
    """The image that trains under a mapping, or an `InputError` if that does not fit."""
    if asked == "auto":
        name, plan = _quickest(course, predict)
    else:
        name, plan = asked, _first_that_fits(course, asked)
    if plan is None:
        raise _refusal(course, asked)
    return replace(emit(plan), notes={"mapping": _description(plan, name)})


def _plans(course: Course, name: str, aim: Aim = Aim.SPREAD) -> Iterator[Plan]:
    """Each is a fallback for those before it. Only `data` has replicas."""
    count = len(usable_nodes(course.settings))
    if name == "data":
        yield Plan(course, Mapping(count, 1, 1))
        return
    stages = 1
    if name == "pipeline":
        forward = forward_pass(course.learner.network)
        stages, aim = useful_stages(forward, count, Costs(course.settings, 1)), Aim.SPEED
    for each in (aim, Aim.THRIFT):
        yield Plan(course, Mapping(1, stages, min(count // stages, MAX_WIDTH), each))


def _first_that_fits(course: Course, name: str, aim: Aim = Aim.SPREAD) -> Plan | None:
    return next((plan for plan in _plans(course, name, aim) if plan.fits), None)


def _quickest(course: Course, predict: Predict) -> tuple[str, Plan | None]:
    names = _PURE if len(usable_nodes(course.settings)) > 1 else _PURE[:1]
    plans = [(name, plan) for name in names if (plan := _first_that_fits(course, name, Aim.SPEED))]
    if len(plans) < 2:
        return next(iter(plans), ("", None))
    trial = replace(course, order=course.order[:1, : course.batch].repeat(_STEPS_TIMED, axis=0))
    return min(plans, key=lambda each: predict(emit(each[1], trial), trial.order.size).time_ps)


def _description(plan: Plan, name: str) -> dict[str, Any]:
    return {
        "name": name,
        "replicas": plan.mapping.replicas,
        "stages": plan.mapping.stages,
        "width": plan.mapping.width,
        "micro_batch": plan.micro_batch,
        "memory_bytes": plan.needed(plan.micro_batch * plan.window),
    }


def _refusal(course: Course, asked: str) -> InputError:
    tried = _PURE if asked == "auto" else [asked]
    least = min(plan.needed(1) for name in tried for plan in _plans(course, name))
    others = [name for name in _PURE if name not in tried and _first_that_fits(course, name)]
    remedies = [f"--mapping {name}" for name in others]
    remedies.append(f"--set node.memory_kib={ceil_div(least, 1024)}")
    settings, under = course.settings, "any mapping" if asked == "auto" else f"mapping {asked}"
    return InputError(
        f"training does not fit {settings.topology} under {under}: its fullest node needs "
        f"{least:,} bytes and has {settings.node.memory_bytes:,}. It would fit with:"
        + "".join(f"\n  {remedy}" for remedy in remedies)
    )
