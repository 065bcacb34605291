"""Galushkin's design method: choose a structure, a criterion, a search and a teacher."""

from typing import Any

import neuromachine as nm
from neuromachine import collectives
from neuromachine.programs._adaptation.assessment import assess, predict
from neuromachine.programs._adaptation.choosing import choose, described, takes_a_design
from neuromachine.programs._adaptation.design import Design
from neuromachine.programs._adaptation.doubling import double_until_good
from neuromachine.programs._adaptation.examples import find_example
from neuromachine.programs._adaptation.learner import Learner
from neuromachine.programs._adaptation.restarts import keep_best, restart
from neuromachine.programs._adaptation.samples import Rows, Samples

LARGEST = 1e15  # Of a sample or a weight: sums of their squares still fit float32.
DIVERGED = "the search diverged: lower rate or dual_rate, or scale the data"


@takes_a_design
def build(job: nm.Job, *, example: str = "clouds", **choices: Any) -> nm.Image:
    """An example brings data, unless the user does, and choices, unless the user makes them."""
    make_data, suggested = find_example(example)
    data = nm.take_inputs(
        job,
        make_data,
        x=nm.Input("samples features?", low=-LARGEST, high=LARGEST),
        y=nm.Input("samples channels?", optional=True, low=-LARGEST, high=LARGEST),
        query=nm.Input("queries features?", optional=True),
        start=nm.Input("weights", optional=True),
    )
    design = choose(choices, suggested, data)
    if "y" in data and design.outputs != "continuous":
        data["y"] = data["y"].astype("int32")
    builder = nm.Builder(job.settings)
    builder.notes["design"] = described(design)
    code = builder.code()
    inputs = builder.inputs(data, fixed=[] if design.outputs == "continuous" else ["y"])

    # A restart is one node's work, and so is feedback, where each sample waits for the last.
    is_shared = design.restarts == 1 and design.structure != "feedback"
    samples = Samples(code, inputs["x"], inputs.get("y"), shared=is_shared)
    if (y := samples.whole.y) and design.outputs != "continuous":
        code.lane("max", y, y, 0)  # The label -1 is class 0.
    if "query" in inputs:
        queries = Samples(code, inputs["query"], None, shared=is_shared)
    given = collectives.feed(code, inputs["start"]) if "start" in inputs else None

    with code.layer("adapt"):
        learner, findings = adapt(design, samples.whole, given)
    with code.layer("assess"):
        code.activate("abs", sizes := code.tensor(learner.weights.size), learner.weights)
        code.require(sizes, "<", LARGEST, DIVERGED)
        answers, figures = assess(learner)

    for name, x in {"weights": learner.weights, **figures, **findings}.items():
        collectives.collect(code, builder.output(name, x.fixed_shape, x.dtype), x)
    for name, x in answers.items():
        samples.collect(builder, name, x)
    if "query" in inputs:
        queries.collect(builder, "prediction", predict(learner, queries.whole))
    return builder.image()


def adapt(design: Design, whole: Rows, given: nm.View | None) -> tuple[Learner, dict[str, nm.View]]:
    """The adapted network and what the search found. Nodes with no more to do halt."""
    if design.doublings:
        learner, segments = double_until_good(design, whole)
        return learner, {"segments": segments}
    learner = Learner(design, whole, given)
    ends = restart(learner) if design.restarts > 1 else None
    with whole.code.when(whole.code.id, ">=", whole.hands):
        whole.code.emit("halt")
    if ends:
        return learner, keep_best(learner, ends)
    learner.initialise(learner.weights)
    learner.descend()
    history = {"history": learner.history} if design.history else {}
    return learner, dict(learner.limits.outputs(), **history)


def report(job: nm.Job, outputs: dict[str, Any]) -> dict[str, Any]:
    return {name: x.item() for name, x in outputs.items() if not x.ndim}
