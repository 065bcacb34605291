"""The latency-load curve of a pattern, and the load at which the fabric saturates."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from neuromachine.machine import Settings

from .driver import Progress
from .result import Result
from .traffic import run_pattern

LATENCY_FACTOR = 3  # A load is saturated from this many times the zero-load latency.
_RESOLUTION = 0.01
_MOST_HALVINGS = 20
_LIGHT_LOAD = 1e-6  # Hardly two messages meet.
_LIGHT_MESSAGES = 10_000
_STEPS_A_RUN = 1000


def run_curve(
    settings: Settings,
    pattern: str,
    *,
    loads: Sequence[float],
    size_bytes: int,
    messages: int,
    seed: int = 0,
    progress: Progress | None = None,
) -> Result:
    """Run a pattern at each of some rising loads, and look for saturation between them.

    The counters in the result are those of the highest load below saturation, or the first.
    """
    finished = 0

    def report(done: int, total: int | None, now_ps: int) -> None:
        if progress is not None:
            steps = finished * _STEPS_A_RUN + done * _STEPS_A_RUN // (total or 1)
            whole = len(loads) * _STEPS_A_RUN
            progress(min(steps, whole), whole, now_ps)

    def run(load: float, count: int = messages) -> Result:
        options: dict[str, Any] = {"size_bytes": size_bytes, "messages": count, "seed": seed}
        return run_pattern(settings, pattern, load=load, progress=report, **options)

    def point(result: Result) -> dict[str, Any]:
        figures = {key: value for key, value in result.result.items() if key != "pattern"}
        too_slow = figures["mean_latency_ps"] >= LATENCY_FACTOR * zero_load_ps
        return figures | {"saturated": figures["saturated"] or too_slow}

    light = run(_LIGHT_LOAD, min(messages, -(-_LIGHT_MESSAGES // settings.fabric.count)))
    zero_load_ps = light.result["mean_latency_ps"]
    curve: list[dict[str, Any]] = []
    shown, sound, saturated = light, 0.0, None
    for load in loads:
        result = run(load)
        curve.append(point(result))
        finished += 1
        if saturated is None and curve[-1]["saturated"]:
            saturated = load
        elif saturated is None:
            sound = load
        if load in (sound, loads[0]):
            shown = result
    saturation = None
    if saturated is not None:
        saturation = _bisect(lambda load: point(run(load))["saturated"], sound, saturated)
    figures = {
        "pattern": pattern,
        "zero_load_latency_ps": zero_load_ps,
        "saturation_load": saturation,
        "counted_load": shown.result["load"],
        "curve": curve,
    }
    return replace(shown, result=figures)


def _bisect(is_saturated: Callable[[float], bool], sound: float, saturated: float) -> float:
    """The highest load found that is not saturated."""
    for _ in range(_MOST_HALVINGS):
        if saturated - sound <= _RESOLUTION * saturated:
            break
        middle = float(f"{(sound + saturated) / 2:.4g}")
        sound, saturated = (sound, middle) if is_saturated(middle) else (middle, saturated)
    return sound
