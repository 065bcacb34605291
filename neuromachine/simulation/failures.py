"""How a run failed, in words: the earliest trap or exception, a lack of time, or a deadlock."""

from collections.abc import Callable
from typing import NamedTuple

from neuromachine.errors import (
    DeadlockError,
    FaultError,
    InputError,
    MachineError,
    TimeLimitError,
    TrapError,
)
from neuromachine.ext.engine import BY_FAULT, CLOCK_ENDS, NEEDS_VALUES, NEVER
from neuromachine.isa.encoding import decode
from neuromachine.isa.image import Section
from neuromachine.isa.table import ANY, HOST
from neuromachine.machine.graph import named

from .blame import ROUND_DEAD_NODES
from .lives import Failure, Lives, waiting_place
from .part import Part
from .tape import Tape

_MOST_LINES = 16


class Wait(NamedTuple):
    """A node that cannot go on. `peer` is `None` if it waits for a SimPy event of its own."""

    node: int
    place: str
    peer: int | None
    tag: int | None

    @property
    def reason(self) -> str:
        if self.peer is None:
            return "for a SimPy event"
        if self.tag is None:
            return f"for {_name(self.peer)} to take its message"
        return f"to receive from {_name(self.peer)}" + (f", tag {self.tag}" * bool(self.tag))

    def __str__(self) -> str:
        return f"{_name(self.node)}, {self.place}: waits {self.reason}"


def raise_if_failed(
    part: Part, lives: Lives, section_of: Callable[[int], Section | None], tape: Tape | None = None
) -> None:
    """Raise the same error on every rank, if the run failed on any. That ends a `tape`."""
    try:
        _raise_if_failed(part, lives, section_of)
    except MachineError as error:
        if tape:
            tape.cut(part, _failed_ps(part, lives, error))
        raise


def _failed_ps(part: Part, lives: Lives, error: MachineError) -> int:
    if isinstance(error, TimeLimitError):
        return part.engine.interpreter.max_time_ps
    if isinstance(error, DeadlockError):
        return _end_ps(part, lives)
    return min(part.ranks.gather(lives.failure.time_ps if lives.failure else NEVER))


def _end_ps(part: Part, lives: Lives) -> int:
    engine = part.engine
    clock_ps = int(engine.nodes.counts()[:, 1].max(initial=lives.now))
    return max(part.ranks.gather(max(clock_ps, engine.fabric.last_delivery_ps)))


def _raise_if_failed(part: Part, lives: Lives, section_of: Callable[[int], Section | None]) -> None:
    failure = lives.failure
    _check_deaths(part, lives)
    if trap := part.engine.nodes.trap:
        lives.record(_describe_trap(trap, lives, section_of(trap[1])))
        failure = lives.failure
    keys = part.ranks.gather(failure and failure[:2])

    def raise_own() -> None:
        if failure and failure[:2] == min(key for key in keys if key):
            raise failure.error

    def raise_unfinished() -> None:
        if any(late) and max_time_ps == NEVER - 1:
            raise InputError(CLOCK_ENDS)
        if any(late):
            raise overtime(max_time_ps, _describe_unfinished(running, waits))
        if waits:
            raise DeadlockError(_describe_deadlock(waits, part.wiring.damage.dead))

    part.ranks.together(raise_own)
    max_time_ps = part.engine.interpreter.max_time_ps
    late, own_running, own_waits = zip(
        *part.ranks.gather((*_lateness(part, lives, section_of), _waits(part, lives, section_of))),
        strict=True,
    )
    running = {node: place for own in own_running for node, place in own.items()}
    waits = dict(sorted((wait.node, wait) for own in own_waits for wait in own))
    part.ranks.together(raise_unfinished)


def _check_deaths(part: Part, lives: Lives) -> None:
    """Look at the nodes that died before the end of the run."""
    engine = part.engine
    if engine.damage:
        engine.damage.check_deaths(min(_end_ps(part, lives), engine.interpreter.max_time_ps + 1))


def overtime(max_time_ps: int, state: str) -> TimeLimitError:
    return TimeLimitError(f"the run has not ended at {max_time_ps:,} ps (--max-time): {state}")


def _lateness(
    part: Part, lives: Lives, section_of: Callable[[int], Section | None]
) -> tuple[bool, dict[int, str]]:
    """Whether anything is left to happen after the time limit, and where nodes still run."""
    engine, running = part.engine, {}
    for node, number in engine.nodes.running(engine.interpreter.max_time_ps):
        code = section_of(node)
        running[node] = _place(code, number) if code else lives.nodes[node].place
    in_flight = engine.fabric.last_delivery_ps > engine.interpreter.max_time_ps
    late = in_flight or lives.have_events or engine.earliest() < NEVER
    # A Python node that waits for an event that never comes is part of a deadlock.
    return late or any(node not in lives.unfinished for node in running), running


def _describe_unfinished(running: dict[int, str], waits: dict[int, Wait]) -> str:
    lines = [f"{_name(node)}, {place}: runs" for node, place in sorted(running.items())]
    lines += [str(wait) for node, wait in waits.items() if node not in running]
    if not lines:
        return "all nodes have halted, but messages or SimPy processes are still under way"
    heading = f"{len(running):,} running, {len(lines) - len(running):,} waiting"
    more = [f"and {len(lines) - _MOST_LINES:,} more"] * (len(lines) > _MOST_LINES)
    return "\n  ".join([heading, *lines[:_MOST_LINES], *more])


def _describe_trap(trap: tuple[int, int, int, str], lives: Lives, code: Section | None) -> Failure:
    time_ps, node, number, cause = trap
    if number == BY_FAULT:
        needs_dead_node = " is dead, and " in cause and (code or node in lives.nodes)
        advice = f"\n{ROUND_DEAD_NODES}" if needs_dead_node else ""
        return Failure(time_ps, node, FaultError(cause + advice))
    mnemonic = _mnemonic(code, number) if code else ""
    if code:
        where = f"{_name(node)}, {_place(code, number)} ({mnemonic})"
    else:
        where = f"{_name(node)}, {lives.nodes[node].place if node in lives.nodes else 'no program'}"
    error: Exception = TrapError(f"trap at {time_ps:,} ps: {where}: {cause}")
    if cause == NEEDS_VALUES:
        error = InputError(f"{where}: {cause}")
    elif mnemonic == "fail":
        error = TrapError(f"{cause} [{where}, at {time_ps:,} ps]")
    return Failure(time_ps, node, error)


def _waits(part: Part, lives: Lives, section_of: Callable[[int], Section | None]) -> list[Wait]:
    waits = {
        node: Wait(node, waiting_place(process), None, None)
        for node, process in lives.unfinished.items()
    }
    for node, number, peer, tag in part.engine.nodes.blocked():
        code = section_of(node)
        waits[node] = Wait(node, _place(code, number) if code else waits[node].place, peer, tag)
    return [waits[node] for node in sorted(waits)]


def _describe_deadlock(waits: dict[int, Wait], dead: list[int]) -> str:
    cycle = _find_cycle(waits)
    count = len(waits.keys() - {HOST})
    who = [f"{count:,} node{'s' * (count > 1)}"] * bool(count) + ["the host"] * (HOST in waits)
    lines = [f"deadlock: {' and '.join(who)} cannot go on"]
    if dead and not cycle:
        lines[0] += f" without the dead {named(dead)}"
    if cycle:
        shown = [*cycle, cycle[0]] if len(cycle) <= _MOST_LINES else [*cycle[:_MOST_LINES], "..."]
        lines[0] += f"; a cycle of {len(cycle):,}: {' -> '.join(map(str, shown))}"
    # Those that wait for a node that has halted come next, since the others only follow from them.
    stranded = [node for node, wait in waits.items() if wait.peer not in waits]
    for node in list(dict.fromkeys([*cycle, *stranded, *waits]))[:_MOST_LINES]:
        peer = waits[node].peer
        halted = peer not in (None, ANY) and peer not in waits
        lines.append(
            f"  {waits[node]}"
            + (" (which is dead)" if peer in dead else " (which has halted)" * halted)
        )
    if len(waits) > _MOST_LINES:
        lines.append(f"  and {len(waits) - _MOST_LINES:,} more")
    return "\n".join(lines)


def _find_cycle(waits: dict[int, Wait]) -> list[int]:
    seen: set[int] = set()
    for start in waits:
        path: list[int] = []
        node: int | None = start
        while node is not None and node in waits and node not in seen:
            seen.add(node)
            path.append(node)
            node = waits[node].peer
        if node is not None and node in path:
            return path[path.index(node) :]
    return []


def _name(node: int) -> str:
    return {HOST: "the host", ANY: "any node"}.get(node, f"node {node}")


def _place(code: Section, number: int) -> str:
    if number >= len(code.places):
        return f"instruction {number}"
    layer = f" of layer {code.layers[number]!r}" if code.layers[number] else ""
    return code.places[number] or f"instruction {number}{layer}"


def _mnemonic(code: Section, number: int) -> str:
    try:
        return next(s.mnemonic for n, s in enumerate(decode(code.code.tolist())) if n == number)
    except (InputError, StopIteration):
        return "not an instruction"
