"""Seeded random runs on damaged machines. Run as a module, it prints a digest of each result."""

import json
import random
import sys

import numpy as np
from msgspec.structs import replace
from support import scenarios
from support.wormholes import random_wormhole

import neuromachine as nm
from neuromachine.simulation import replay, run_pattern, simulate
from neuromachine.simulation.ranks import world

TOPOLOGIES = ["ring:6", "torus:4x4", "torus:5x2", "grid:3x4", "hypercube:3", "torus:3x3x3"]
TOPOLOGIES.append("edges:0-1,1-2,2-0,2-3,3-4,4-0,4-5,5-1")
TIMES = ["", "", "@50ns", "@700ns", "@3us", "@12us", "@40us"]


def links_of(settings):
    table = settings.fabric.neighbours(np.arange(settings.fabric.count)).tolist()
    return sorted({(node, other) for node, row in enumerate(table) for other in row if other >= 0})


def sound_settings(rng):
    """Any kind of fabric that can go round faults."""
    if rng.random() < 0.7:
        return scenarios.random_settings(rng, TOPOLOGIES)
    while (machine := random_wormhole(rng))["settings"]["link.directions"] != "both":
        pass
    machine["settings"]["host.other_nodes"] = []
    return nm.Machine(**machine).settings


def random_faults(rng, settings, times=TIMES, most_dead=1):
    cuts = rng.choices(links_of(settings), k=rng.randint(1, 3))
    dead = rng.sample(range(settings.fabric.count), rng.randint(0, most_dead))
    specs = [f"link:{one}-{other}" for one, other in cuts] + [f"node:{node}" for node in dead]
    errors = ["link:all:errors=0.2"] * (rng.random() < 0.3)
    return (*(spec + rng.choice(times) for spec in specs), *errors)


def damaged_settings(rng, most_dead=1):
    settings = sound_settings(rng)
    return replace(settings, faults=random_faults(rng, settings, most_dead=most_dead))


def program_scenario(seed, direct=True):
    most_dead = seed % 3 == 0
    return scenarios.program_scenario(seed, direct, lambda rng: damaged_settings(rng, most_dead))


def replay_scenario(seed):
    """The messages keep clear of the node that may die, so it only has to be passed."""
    rng = random.Random(seed)
    settings = damaged_settings(rng)
    return replay(settings, *random_rows(rng, spared(settings)).T, seed=seed)


def pattern_scenario(seed):
    settings = damaged_settings(random.Random(seed))
    return run_pattern(settings, "uniform", load=0.5, size_bytes=64, messages=6, seed=seed)


def loading_scenario(seed):
    """Some nodes share a block, whose tree passes others."""
    rng = random.Random(seed)
    settings = damaged_settings(rng)
    builder = nm.Builder(
        settings := replace(settings, host=replace(settings.host, preloaded=False))
    )
    nodes = spared(settings)
    code = builder.code(rng.sample(nodes, min(3, len(nodes))))
    code.post(code.constant(np.arange(300, dtype=np.float32)), nm.HOST)
    with builder.host.repeat(min(3, len(nodes))):
        builder.host.receive(builder.host.tensor(300), nm.ANY)
    return simulate(settings, builder.image(), seed=seed)


def spared(settings):
    doomed = {spec.partition("@")[0] for spec in settings.faults}
    return [node for node in range(settings.fabric.count) if f"node:{node}" not in doomed]


def random_rows(rng, nodes):
    """Of (time_ps, source, target, bytes)."""
    times, sizes = [0, 50_000, 10**6], [0, 16, 600]
    return np.array([[*map(rng.choice, (times, nodes, nodes, sizes))] for _ in range(40)])


def digests(count):
    kinds = (program_scenario, replay_scenario, pattern_scenario, loading_scenario)
    runs = [(scenario, seed) for scenario in kinds for seed in range(count)]
    return {f"{kind.__name__} {seed}": scenarios.digest(kind, seed) for kind, seed in runs}


if __name__ == "__main__":
    everyone = world().gather(digests(int(sys.argv[1])))
    if world().is_first:
        print(json.dumps(everyone))
