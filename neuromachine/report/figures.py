"""A program's own figures, and the compiler's notes, in words."""

from collections.abc import Mapping
from typing import Any

from .document import plain
from .text import LABEL_WIDTH, amount, counted, duration, entry, number, size

# A program may give a note one of the compiler's names, and any other form.
MISSHAPEN = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError)
_LISTED = 8
_EPOCHS_LISTED = 100
_SCALES_FROM = {
    "calibration": "scales from the calibration file",
    "inputs": "scales from this run's inputs (see --calibrate)",
    "random inputs": "scales from random inputs (give real ones to --calibrate)",
}
_NOT_SHOWN = {"plan", "bound_sha256", "fixed_inputs", "fixed_titles"}
_MEANS = (
    ("Mean latency", "mean_latency_ps", "latency_margin_ps"),
    ("Accepted load", "accepted_load", "accepted_margin"),
)


def shown_figures(figures: Mapping[str, Any]) -> dict[str, Any]:
    """Those that are for people, in JSON's types."""
    return dict(plain({key: value for key, value in figures.items() if key not in _NOT_SHOWN}))


def figure_lines(figures: Mapping[str, Any], overflows: int | None = None) -> list[str]:
    listed = shown_figures(figures)
    try:
        rows = _known(rest := dict(listed), overflows)
    except MISSHAPEN:
        rows, rest = _known({}, overflows), listed
    for key, value in rest.items():
        if value is None:
            continue
        words = key.removesuffix("_ps").removesuffix("_bytes").replace("_", " ")
        rows[words[:1].upper() + words[1:]] = shown(value, key)
    indent = min(max([LABEL_WIDTH, *(len(label) + 2 for label in rows)]), 2 * LABEL_WIDTH)
    return [line for label, text in rows.items() for line in entry(label, text, indent)]


def shown(value: Any, key: str = "") -> str:
    """A JSON value, briefly. A key that ends in `_ps` or `_bytes` gives the unit."""
    match value:
        case bool():
            return "yes" if value else "no"
        case int() | float() if key.endswith(("_ps", "_bytes")):
            return duration(value) if key.endswith("_ps") else size(value)
        case int():
            return f"{value:,}"
        case float():
            return number(value)
        case list():
            more = [f"and {len(value) - _LISTED:,} more"] if len(value) > _LISTED else []
            return "[" + ", ".join([*(shown(item, key) for item in value[:_LISTED]), *more]) + "]"
        case dict():
            return ", ".join(f"{name} {shown(item, name)}" for name, item in value.items())
    return "none" if value is None else str(value)


def shown_margin(margin: float, key: str) -> str:
    return shown(float(f"{margin:.2g}"), key)


def _known(figures: dict[str, Any], overflows: int | None) -> dict[str, str]:
    """Take out the figures that read better as a sentence."""
    rows = {}
    if isinstance(mapping := figures.get("mapping"), dict) and "replicas" in mapping:
        del figures["mapping"]
        replicas, stages = (
            counted(mapping["replicas"], "replica"),
            counted(mapping["stages"], "stage"),
        )
        if "micro_batch" in mapping:
            together = f"micro-batches of {mapping['micro_batch']:,}"
        else:
            together = f"{counted(mapping['samples_a_step'], 'sample')} a step"
        rows["Mapping"] = (
            f"{mapping['name']}: {replicas} of {stages} of {counted(mapping['width'], 'node')}; "
            f"{together}"
        )
    if isinstance(fixed := figures.get("fixed_point"), dict) and "calibrated_on" in fixed:
        del figures["fixed_point"]
        rows["Fixed point"] = f"{fixed['format']}, {_SCALES_FROM[fixed['calibrated_on']]}"
    if overflows or ("Fixed point" in rows and overflows is not None):
        rows["Overflows"] = f"{counted(overflows, 'value')} saturated"
    if "connection_updates_per_s" in figures:
        rows |= _training(figures)
    if figures.keys() >= {"accuracy", "correct", "samples"}:
        share, correct, samples = (figures.pop(key) for key in ("accuracy", "correct", "samples"))
        rows["Accuracy"] = f"{share:.2%}: {correct:,} of {samples:,} right"
    if figures.keys() >= {"max_difference", "max_relative_difference", "differences"}:
        del figures["differences"]
        absolute, relative = figures.pop("max_difference"), figures.pop("max_relative_difference")
        rows["Difference"] = (
            f"at most {absolute:.3g} from onnxruntime, {relative:.3g} of an output's range"
        )
    if figures.keys() >= {"mean_latency_ps", "latency_margin_ps", "accepted_load"}:
        for label, key, margin_key in _MEANS:
            rows[label] = shown(figures.pop(key), key)
            if (margin := figures.pop(margin_key, None)) is not None:
                rows[label] += f" ± {shown_margin(margin, key)} (95% confidence)"
    return rows


def _training(figures: dict[str, Any]) -> dict[str, str]:
    losses, traffic = figures.pop("loss"), figures.pop("traffic_per_step")
    listed, half = [number(loss) for loss in losses], _EPOCHS_LISTED // 2
    if len(listed) > _EPOCHS_LISTED:
        listed[half:-half] = [f"({len(listed) - 2 * half:,} more; --json has all)"]
    steps, weights = (
        counted(figures.pop("steps"), "step"),
        counted(figures.pop("weights"), "weight"),
    )
    speed = amount(figures.pop("connection_updates_per_s"))
    sent = f"{size(traffic['payload_bytes'])} in {number(traffic['messages'])} messages"
    return {
        "Training": f"{weights}, {counted(len(losses), 'epoch')}, {steps}",
        "Loss by epoch": ", ".join(listed),
        "Learning": f"{speed} connection updates a second",
        "Each step": f"{sent} between nodes" if traffic["messages"] else "no exchange",
    }
