"""An associative memory: stores patterns of ±1, and recalls them from damaged copies."""

from dataclasses import replace
from typing import Any

import numpy as np

import neuromachine as nm
from neuromachine import collectives

EXACT_SUMS = 2**23  # Up to here float32 holds 2h + s exactly, on which the stop depends.


def build(
    job: nm.Job,
    *,
    neurons: nm.Side = 256,
    patterns: nm.Side = 10,
    probes: nm.Side = 8,
    noise: nm.Fraction = 0.1,
) -> nm.Image:
    """The parameters shape the example: its probes are patterns with a share `noise` flipped."""
    # One neuron alone remembers nothing, so a single column is one pattern.
    rows = {name: x.T if x.shape[1:] == (1,) else x for name, x in job.inputs.items()}
    data = nm.take_inputs(
        replace(job, inputs=rows),
        lambda random: example(random, neurons, patterns, probes, noise),
        patterns=nm.Input("patterns? neurons", "int8", among=(-1, 1)),
        probes=nm.Input("probes? neurons", "int8", among=(-1, 1)),
    )
    if (size := data["patterns"].size) > EXACT_SUMS:
        raise nm.InputError(f"patterns may have {EXACT_SUMS:,} elements in all, not {size:,}")
    probes, neurons = data["probes"].shape
    builder = nm.Builder(job.settings)
    code = builder.code()
    mine = nm.Share(code, neurons)
    xi, cues = (collectives.feed(code, x) for x in builder.inputs(data).values())
    w, s, h = mine.tensor(neurons), mine.tensor(probes, dtype="int8"), mine.tensor(probes)

    with code.layer("store"):
        code.matmul(w, mine.of(xi.T), xi)
        code.copy(w.window(mine.start, 1, axis=1).strided([mine.length], [neurons + 1]), 0)
    with code.layer("recall"):
        code.copy(s, mine.of(cues.T))
        code.contract("bj,ij->ib", h, cues, w)
        settle(mine, s, h, w, job.has_faulty_sums)

    collectives.collect_shares(mine, builder.output("recalled", (probes, neurons), "int8").T, s)
    return builder.image()


def settle(mine: nm.Share, s: nm.View, h: nm.View, w: nm.View, has_faulty_sums: bool) -> None:
    """Sweep until nothing changes. The nodes take turns, and all keep their sums `h = w s` true."""
    code, split = mine.code, mine.split
    changes = code.tensor((split.longest, s[0].size), "int8", "changes")
    unrest = code.tensor((), "int64")
    with code.forever():
        code.copy(unrest, 0)
        with code.repeat(split.owners) as turn:
            first, count = split.span(turn)
            with code.when(code.id, "==", turn):
                visit(mine, s, h, mine.of(w, axis=1), changes)
            collectives.broadcast(code, changes, turn)
            news = changes.window(0, count)
            with code.when(code.id, "!=", turn):
                code.contract("jb,ij->ib", h, news, w.window(first, count, axis=1), add=True)
            if has_faulty_sums:  # All nodes must agree on when to stop.
                with code.when(code.holds(changes, "==", 0), "==", 0):
                    code.copy(unrest, 1)
            else:
                code.contract("jb,jb->", unrest, news, news, add=True)
        code.leave_if(code.load(unrest), "==", 0)


def visit(mine: nm.Share, s: nm.View, h: nm.View, w: nm.View, changes: nm.View) -> None:
    """Update this node's neurons one at a time, in all probes at once."""
    code = mine.code
    new = code.tensor(s[0].size)
    with code.repeat(mine.length) as j:
        code.muladd(new, h[j], 2, s[j])  # Sums are whole, so the old state only breaks a tie.
        code.activate("sign", new, new)
        code.lane("sub", changes[j], new, s[j])
        code.contract("b,i->ib", h, changes[j], w[:, j], add=True)
    code.lane("add", s, s, changes.window(0, mine.length))


def example(
    random: np.random.Generator, neurons: int, patterns: int, probes: int, noise: float
) -> dict[str, Any]:
    stored = random.choice([-1, 1], (patterns, neurons))
    signs = np.where(np.arange(neurons) < round(noise * neurons), -1, 1)
    damage = random.permuted(np.tile(signs, (probes, 1)), axis=1)
    return {"patterns": stored, "probes": stored[np.arange(probes) % patterns] * damage}


def report(job: nm.Job, outputs: dict[str, Any]) -> dict[str, Any]:
    stored, recalled = {row.tobytes() for row in job.inputs["patterns"]}, outputs["recalled"]
    return {
        "probes": len(recalled),
        "ended_on_a_pattern": sum(row.tobytes() in stored for row in recalled),
        "bits_changed": int(np.count_nonzero(recalled != job.inputs["probes"])),
    }
