"""Runs that try each way in which ranks share work. As a module, it prints `outcomes`."""

import json
import random
import sys
from functools import partial

import numpy as np
from support import scenarios

import neuromachine as nm
from neuromachine.simulation import run_pattern, simulate
from neuromachine.simulation.ranks import world

# On these, a rank's nodes are not consecutive.
BOXES = ["torus:8x2", "grid:6x2x2", "torus:7x2", "edges:0-5,5-2,2-7,7-4,4-1,1-6,6-3,3-0"]


def box_settings(rng):
    return scenarios.random_settings(rng, BOXES)


def boxed_program(seed):
    return scenarios.program_scenario(seed, make_settings=box_settings)


def boxed_pattern(seed):
    rng = random.Random(seed)
    settings = box_settings(rng) if seed else nm.Machine("noc", topology="torus:8x2").settings
    size = rng.choice([1, 256, 257, 700])
    return run_pattern(settings, "uniform", load=0.5, size_bytes=size, messages=6, seed=seed)


def products(seed, twist=None):
    """Nodes mix what they get from named others, so that the order of messages shows."""
    rng = random.Random(seed)
    settings = scenarios.random_settings(rng) if twist is None else nm.Machine().settings
    count, width = settings.fabric.count, rng.choice([4, 300])
    pairs = [(rng.randrange(count), rng.randrange(count)) for _ in range(3 * count)]
    builder = nm.Builder(settings)
    states = builder.output("states", (count, width))
    mixing = np.random.default_rng(1).standard_normal((width, width), np.float32) / width
    for node in range(count):
        code = builder.code(node)
        state, inbox, weights = code.tensor(width), code.tensor(width), code.constant(mixing)
        code.random(state)
        for source, target in pairs:
            if source == node:
                code.post(state, target)
            if target == node:
                code.receive(inbox, source)
                code.matmul(state, inbox, weights, add=True)
        # A small message and a large one travel differently, and must stay in order.
        for each in (state, state.broadcast_to((20, width))):
            code.post(each, (node + 1) % count, 1)
        for each in (inbox, rows := code.tensor((20, width))):
            code.receive(each, (node - 1) % count, 1)
        code.muladd(state, rows[19], 0.5, state)
        with code.layer("saturating"):
            code.muladd(code.tensor(width, "int8"), code.constant(np.int8([100])), node % 3, 0)
        code.post(state, (node + count // 2) % count, 7)  # Nobody reads this one.
        if twist and node == count - 1:
            twist(code, state)
        code.send(state, nm.HOST)
        builder.host.receive(states[node], node)
    return simulate(settings, builder.image(), seed=seed)


def receive_any(code, state):
    code.receive(state, code.variable(nm.ANY), 7)


def read_clock(code, state):
    code.muladd(state, state, 0, code.calculate("clock"))


def branch_on_value(code, state):
    with code.when(code.holds(state[0], "<", 0.5), "==", 1):
        code.emit("sleep", 1000)


def gather_outside(code, state):
    code.gather(code.tensor(1), state, code.constant(np.int32([10**6])))


def wait_for_ever(code, state):
    code.receive(state, 0, 8)


def large_message(seed):
    """It is longer than a meeting's inbox, and passes through a rank between its ends."""
    size = {"link.packet_bytes": 2**20, "link.routing": "adaptive"}
    builder = nm.Builder(settings := nm.Machine(topology="ring:4", settings=size).settings)
    code, copy = builder.code(3), builder.output("copy", (50_000,))
    code.random(values := code.tensor(50_000))
    code.send(values, nm.HOST)
    builder.host.receive(copy, 3)
    return simulate(settings, builder.image(), seed=seed)


def outcomes(count):
    """For each run, its digest and how the ranks shared it."""
    seeded = (boxed_program, boxed_pattern, products)
    runs = {f"{run.__name__} {seed}": partial(run, seed) for run in seeded for seed in range(count)}
    for twist in (receive_any, read_clock, branch_on_value, gather_outside, wait_for_ever):
        runs[twist.__name__] = partial(products, 0, twist)
    runs["large_message"] = partial(large_message, 0)
    return {name: outcome(run) for name, run in runs.items()}


def outcome(run):
    try:
        result = run()
    except nm.MachineError as error:
        return [str(error), type(error).__name__]
    parallel = result.simulator.parallel
    return [scenarios.digest(lambda: result), parallel and parallel.method]


if __name__ == "__main__":
    everyone = world().gather(outcomes(int(sys.argv[1])))
    if world().is_first:
        print(json.dumps(everyone))
