"""What a network answers for every sample, and the figures that judge it."""

import numpy as np

import neuromachine as nm

from .criterion import Functional
from .design import Design
from .learner import Learner
from .risk import decide, mean_entry
from .samples import Rows
from .self_learning import NearestCentre
from .signals import Signals

MOST_CODES = 2**20

Views = dict[str, nm.View]


def assess(learner: Learner) -> tuple[Views, Views]:
    """Tensors with a row for each sample, and figures for them all."""
    design, rows, objective = learner.design, learner.whole, learner.overall(learner.whole)
    if isinstance(objective, NearestCentre):
        return {"decisions": objective.nearest}, {"spread": objective.value()}
    signals = objective.signals
    if design.teacher == "drifting":
        signals.impose(learner.timely_sums)
    answers, figures = {"sums": signals.sums[-1], "responses": signals.outputs[-1]}, Views()
    if design.outputs != "continuous":
        answers["decisions"] = decide(signals)
    if rows.y:
        figures["error"] = error_of(signals)
    if rows.y and design.teacher == "absent":  # Nobody has said which class is which.
        rows.code.lane("sub", swapped := rows.code.tensor(()), 1, figures["error"])
        rows.code.lane("min", figures["error"], figures["error"], swapped)
    if rows.y and design.has_risk:
        figures["risk"] = mean_entry(rows, design.loss_matrix, rows.y, answers["decisions"])
    if design.decides_by_losses:
        rejected = rows.tensor()
        rows.code.compare(rejected, answers["decisions"][:, 0], ">=", design.classes)
        figures["rejected"] = rows.mean(rejected)
    if rows.y and objective.costs:
        figures["costs"] = objective.costs.table()
        figures |= _class_risks(design, rows, rows.y, answers["decisions"])
    if objective.targets:
        figures |= _moments(objective)
    if objective.centres:
        figures["spread"] = _overall(rows, objective.centres.squares())
    if design.regions:
        figures["regions"] = _regions(signals)
    return answers, figures


def predict(learner: Learner, rows: Rows) -> nm.View:
    """The decisions, or the continuous outputs, for samples that took no part in the search."""
    if learner.design.structure == "centres":
        return NearestCentre(learner.weights, rows).nearest
    signals = Signals(learner.structure, learner.weights, rows)
    signals.start()
    return signals.outputs[-1] if learner.design.outputs == "continuous" else decide(signals)


def error_of(signals: Signals) -> nm.View:
    """Against the true `y`: the share of decisions for a wrong class, or the RMS error."""
    code, rows, design = signals.code, signals.rows, signals.design
    assert rows.y
    terms = rows.tensor(design.channels)
    if design.outputs == "continuous":
        code.lane("sub", terms, rows.y, signals.outputs[-1])
        code.lane("mul", terms, terms, terms)
        error = _overall(rows, terms)
        code.activate("sqrt", error, error)
        return error
    decisions = decide(signals)
    code.compare(terms, decisions, "<", design.classes)
    code.compare(decisions, decisions, "!=", rows.y)
    code.lane("mul", terms, terms, decisions)
    return _overall(rows, terms)


def _class_risks(design: Design, rows: Rows, classes: nm.View, decisions: nm.View) -> Views:
    """The mean loss within each of two classes, or 0 if it has no samples."""
    risks = Views()
    for k, is_of_class in enumerate(np.eye(2)[:, :, None]):
        risk = mean_entry(rows, design.loss_matrix * is_of_class, classes, decisions)
        share = mean_entry(rows, np.ones(2) * is_of_class, classes, decisions)
        rows.code.select(share, share, share, 1.0)
        rows.code.lane("div", risk, risk, share)
        risks[f"risk_{k}"] = risk
    return risks


def _moments(functional: Functional) -> Views:
    """The values of the four rules' functionals, against what the teacher says."""
    code, rows, moments = functional.code, functional.rows, Views()
    for first, second, analogue in (("r1", "r2", True), ("r3", "r4", False)):
        error = functional.error(analogue=analogue)
        means = rows.mean(error)
        code.activate("abs", means, means)
        moments[first] = _average(code, means)
        code.lane("mul", error, error, error)
        moments[second] = _overall(rows, error)
    return moments


def _overall(rows: Rows, terms: nm.View) -> nm.View:
    return _average(rows.code, rows.mean(terms))


def _average(code: nm.Code, x: nm.View) -> nm.View:
    average = code.tensor(())
    code.reduce("sum", average, x)
    code.lane("div", average, average, x.size)
    return average


def _regions(signals: Signals) -> nm.View:
    """How many different patterns the samples cause in the outputs of all neurons."""
    code, rows, design = signals.code, signals.rows, signals.design
    numbers, codes = rows.tensor(dtype="int32"), 1
    for outputs in signals.outputs:
        neurons = outputs[0].size
        has_levels = outputs is signals.outputs[-1] and design.outputs == "levels"
        base = design.classes if has_levels else 2
        if codes * base**neurons > MOST_CODES:
            raise nm.InputError(f"regions=true takes neurons with up to {MOST_CODES:,} patterns")
        digits, part = rows.tensor(neurons, dtype="int32"), rows.tensor(dtype="int32")
        code.activate("relu", digits, outputs)
        code.lane("mul", digits, digits, code.constant(codes * base ** np.arange(neurons)))
        code.reduce("sum", part, digits, axis=1)
        code.lane("add", numbers, numbers, part)
        codes *= base**neurons
    seen, regions = code.tensor(codes, "int8"), code.tensor((), "int32")
    code.scatter(seen, numbers, 1)
    rows.combine(seen, "max")
    code.reduce("sum", regions, seen)
    return regions
