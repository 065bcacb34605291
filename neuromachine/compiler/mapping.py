"""Choosing a mapping: by its name, or by timing the few that look best."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, TypeAlias

from neuromachine.isa.image import Image

from .anatomy import MappedImage
from .costs import Costs
from .emission import emit
from .layout import ceil_div
from .loops import size_bytes
from .partition import Aim
from .plan import Mapping, Plan, Problem
from .stages import useful_stages

if TYPE_CHECKING:
    from neuromachine.simulation.result import Result

Predict: TypeAlias = Callable[[Image, int], "Result"]

MAPPINGS = {
    "auto": "The quickest of a few combinations of the other three",
    "data": "A copy of the network on each node; the samples are dealt out",
    "tensor": "Each layer split over the nodes, by neurons and by regions of the image",
    "pipeline": "Layers in balanced stages; spare nodes make copies, or widen the stages",
}
MAX_WIDTH = 4096

_WORTH_PLANNING = 0.97  # Of the best estimate, for a bound.
_WORTH_TIMING = 1.3  # Of the best estimate.
_WORTH_IDLE_NODES = 0.9  # Of the estimate with all nodes at work.
_MOST_TIMED = 4
_WINDOWS_TIMED = 8


def plans(problem: Problem, name: str) -> Iterator[Plan]:
    """The plans that go by a pure mapping's name, each a fallback if those before do not fit."""
    return (Plan(problem, mapping) for mapping in dict.fromkeys(_named(problem, name)))


def _named(problem: Problem, name: str) -> Iterator[Mapping]:
    count = len(problem.usable)
    if name == "data":
        yield _filling(problem, count, 1, width=1)
    elif name == "tensor":
        yield _filling(problem, ceil_div(count, MAX_WIDTH), 1, aim=Aim.SPREAD)
        yield _filling(problem, ceil_div(count, MAX_WIDTH), 1, aim=Aim.THRIFT)
    else:
        most = useful_stages(problem.network.primitives, count, Costs(problem.settings, 1))
        for replicas in _halvings(min(problem.samples, count // most)):
            yield _filling(problem, replicas, most)
        for stages in _halvings(most):
            if stages > 1 or most == 1:
                yield _filling(problem, 1, stages)
                yield _filling(problem, 1, stages, aim=Aim.THRIFT)


def _filling(
    problem: Problem, replicas: int, stages: int, width: int = MAX_WIDTH, aim: Aim = Aim.SPEED
) -> Mapping:
    """Stages as wide as the nodes allow. Only a stream of samples can use more than one replica."""
    replicas = replicas if problem.network.streamed else 1
    width = min(width, len(problem.usable) // (replicas * stages))
    return Mapping(replicas, stages, width, aim if width > 1 else Aim.SPEED)


def _halvings(number: int) -> list[int]:
    return [number >> shift for shift in range(number.bit_length())]


def by_name(problem: Problem, name: str) -> tuple[Plan, MappedImage] | None:
    """The first plan of a pure mapping that fits, if any does."""
    plan = next((plan for plan in plans(problem, name) if plan.fits), None)
    return None if plan is None else (plan, emit(plan))


def quickest(problem: Problem, predict: Predict) -> tuple[Plan, MappedImage] | None:
    """The best plan that fits, if any does. Estimates pick finalists, and `predict` the winner."""
    finalists = [(plan, emit(plan)) for plan in _finalists(problem)]
    if len(finalists) < 2:
        return next(iter(finalists), None)
    return min(finalists, key=lambda finalist: _timed_ps(finalist[0], finalist[1], predict))


def _finalists(problem: Problem) -> list[Plan]:
    bound_ps = _bounds(problem)
    fitting: list[Plan] = []
    simplest, *others = _combinations(problem)
    for mapping in [simplest, *sorted(others, key=bound_ps)]:
        best_ps = min((plan.estimate_ps for plan in fitting), default=float("inf"))
        if bound_ps(mapping) >= _WORTH_PLANNING * best_ps:
            break
        for plan in _variants(problem, mapping):
            if plan.estimate_ps > _WORTH_TIMING * best_ps:
                break
            if plan.fits:
                fitting.append(plan)
                break
    fitting.sort(key=lambda plan: plan.estimate_ps)
    close = [p for p in fitting if p.estimate_ps <= _WORTH_TIMING * fitting[0].estimate_ps]
    return close[:_MOST_TIMED]


def _combinations(problem: Problem) -> list[Mapping]:
    """The pure mappings, and ever fewer and wider replicas. On a tie, the first is preferred."""
    replicas = _halvings(min(problem.samples, len(problem.usable)))
    mappings = [
        _filling(problem, replicas[0], 1, width=1),
        *(_filling(problem, count, 1) for count in replicas),
        *_named(problem, "tensor"),
        *_named(problem, "pipeline"),
    ]
    return list(dict.fromkeys(replace(mapping, aim=Aim.SPEED) for mapping in mappings))


def _variants(problem: Problem, mapping: Mapping) -> list[Plan]:
    """The plans of one shape, best first.

    Splits are chosen a layer at a time, so leaving nodes idle must clearly pay to be believed.
    """
    quick, spread, thrifty = (Plan(problem, replace(mapping, aim=aim)) for aim in Aim)
    if mapping.width == 1:
        return [quick]
    if mapping.replicas == mapping.stages == 1:
        used = max((len(work.split.tasks) for work in quick.work), default=1)
        if used > mapping.width // 4:
            if quick.estimate_ps >= _WORTH_IDLE_NODES * spread.estimate_ps:
                return [spread, quick, thrifty]
        elif used > 1:
            # The machine is too wide to fill, but the part that some layer uses may be worth it.
            narrow = Plan(problem, Mapping(1, 1, used, Aim.SPREAD))
            if narrow.estimate_ps < _WORTH_IDLE_NODES * quick.estimate_ps:
                return [narrow, quick, spread, thrifty]
    return [quick, spread, thrifty]


def _bounds(problem: Problem) -> Callable[[Mapping], float]:
    """Times that no plan beats: of perfectly shared work, and of the host's links."""
    network, costs = problem.network, Costs(problem.settings, problem.samples)
    sample_ps = sum(map(costs.whole_ps, network.primitives)) / problem.samples
    sizes = (sum(map(size_bytes, ports.values())) for ports in (network.inputs, network.outputs))
    link_ps = max(sizes) * problem.samples * costs.byte_ps / len(problem.settings.host_nodes)

    def bound_ps(mapping: Mapping) -> float:
        turns = ceil_div(problem.samples, mapping.replicas) + mapping.stages - 1
        return float(max(sample_ps * turns / (mapping.stages * mapping.width), link_ps))

    return bound_ps


def _timed_ps(plan: Plan, image: Image, predict: Predict) -> float:
    """The solve time. A long stream is cut short, and its time scaled up."""
    samples = plan.problem.samples
    timed = min(samples, _WINDOWS_TIMED * plan.window * plan.batch * plan.mapping.replicas)
    return predict(image, timed).phases.solve_ps * samples / timed
