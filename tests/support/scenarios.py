"""Seeded random runs, full of ties, whose results must not depend on how they are simulated.

Run as a module, under mpirun or not, it prints a digest of each scenario's result.
"""

import hashlib
import json
import random
import sys

import msgspec
import numpy as np
from support.wormholes import random_wormhole

import neuromachine as nm
from neuromachine.simulation import PATTERNS, replay, run_pattern, simulate
from neuromachine.simulation.ranks import world

TOPOLOGIES = ["ring:2", "ring:5", "torus:2x2", "torus:3x4", "grid:3x3", "hypercube:3", "grid:1"]
TOPOLOGIES.append("edges:0-1,1-2,2-0,2-3,3-4")


def random_settings(rng, topologies=TOPOLOGIES):
    """Round figures, so that many events fall on one instant."""
    topology = rng.choice(topologies)
    settings = {
        "node.message_cycles": rng.choice([0, 1, 10]),
        "link.latency_ns": rng.choice([10, 100, 3000]),
        "link.bandwidth_mb_s": rng.choice([400, 400, 333.3]),
        "link.packet_bytes": rng.choice([16, 256]),
        "link.header_bytes": rng.choice([0, 4]),
        "link.switching": rng.choice(["store-and-forward", "cut-through"]),
        "link.channels": rng.choice(["buffered", "rendezvous"]),
        "host.node": rng.randrange(nm.Machine(topology=topology).topology.count),
        "host.preloaded": rng.random() < 0.5,
        "coprocessor.lanes": rng.choice([64, 2**16]),
        "coprocessor.kind": rng.choice(["lanes", "systolic", "bit-serial", "analog", "none"]),
        "coprocessor.noise": 0.01,
        "node.memory_mb_s": rng.choice([0, 400]),
        "node.send_byte_cycles": rng.choice([0, 0, 1]),
    }
    if rng.random() < 0.5:
        settings |= random_links(rng, topology, settings["link.switching"])
    return nm.Machine(topology=topology, settings=settings).settings


def random_links(rng, topology, switching):
    """Settings that take packets off the fabric's short path."""
    last = nm.Machine(topology=topology).topology.count - 1
    acknowledges = ["overlapped", "after-byte"] * (switching == "store-and-forward")
    directions = ["one-way", "opposed"] * topology.startswith(("torus", "ring"))
    latency_ns = rng.choice([640, 3000])  # With a short one, ranks would meet for every event.
    overrides = [
        {"source": last, "latency_ns": latency_ns / 3},
        {"target": 0, "bandwidth_mb_s": 100},
    ]
    return {
        "link.latency_ns": latency_ns,
        "link.routing": rng.choice(["dimension-order", "adaptive", "valiant"]),
        "link.directions": rng.choice(["both", *directions]),
        "link.overrides": rng.sample(overrides, rng.randrange(3)),
        "link.ports": rng.choice(["all", "one"]),
        "link.injection_mb_s": rng.choice([0, 200]),
        "link.injection_setup_ns": rng.choice([0, 10]),
        "link.acknowledge": rng.choice(["none", *acknowledges]),
        "host.other_nodes": rng.choice([[], [last], "all"]),
    }


def random_program(rng, settings, python_nodes=()):
    """Rounds of posts, then receives from any node, mixed so that their order shows in the output.

    Returns the image, generators for the Python nodes, and a process that signals node 0.
    """
    count, width = settings.fabric.count, rng.choice([1, 4, 40])
    rounds = [
        [(rng.randrange(count), rng.randrange(count)) for _ in range(count * 2)] for _ in "abc"
    ]
    builder = nm.Builder(settings)
    result = builder.output("states", (count, width))
    if not python_nodes:  # The host stands in for the signal, so that no Python takes part.
        builder.host.post(builder.host.tensor(width), 0, 1)
    mixing = np.random.default_rng(1).standard_normal((width, width), np.float32)
    for node in range(count):
        code = builder.code(node)
        state, inbox = code.tensor(width), code.tensor(width)
        weights = code.constant(mixing)
        code.random(state)
        for tag, pairs in enumerate(rounds):
            for target in (target for source, target in pairs if source == node):
                code.post(state, target, tag)
            expected = sum(target == node for _, target in pairs) + (node == 0 and tag == 1)
            with code.repeat(expected):
                code.receive(inbox, nm.ANY, tag)
                code.matmul(state, inbox, weights, add=True)
                code.muladd(state, state, 0.01, code.sender)
            code.emit("sleep", rng.choice([0, 10, 100]))
        code.send(state, nm.HOST)
        builder.host.receive(result[node], node)

    def generator(node):
        state = np.full(width, node.id, np.float32)
        for tag, pairs in enumerate(rounds):
            for target in (target for source, target in pairs if source == node.id):
                yield node.post(target, state, tag)
            for _ in range(sum(t == node.id for _, t in pairs) + (node.id == 0 and tag == 1)):
                inbox = yield node.receive(nm.ANY, tag)
                state = (yield node.coprocessor.dot(inbox, mixing)) * np.float32(0.1) + node.sender
            yield node.work(10)
        yield node.send(nm.HOST, state)
        return node.env.now

    delay_ns = rng.choice([0, 100, 2000])

    def signaller(node):
        yield node.sleep(delay_ns)
        node.signal(np.ones(width, np.float32), tag=1)

    if python_nodes:
        return builder.image(), dict.fromkeys(python_nodes, generator), {0: signaller}
    return builder.image(), {}, {}


def wormhole_settings(rng):
    return nm.Machine(**random_wormhole(rng)).settings


def wormhole_scenario(seed, direct=True):
    if seed % 3:
        return program_scenario(seed, direct, wormhole_settings)
    settings = wormhole_settings(random.Random(seed))
    return run_pattern(settings, "uniform", load=0.6, size_bytes=80, messages=8, seed=seed)


def program_scenario(seed, direct=True, make_settings=random_settings):
    rng = random.Random(seed)
    settings = make_settings(rng)
    count = settings.fabric.count
    python_nodes = rng.sample(range(count), rng.randint(1, count)) if seed % 2 else ()
    image, generators, processes = random_program(rng, settings, python_nodes)
    return simulate(
        settings, image, seed=seed, generators=generators, processes=processes, direct=direct
    )


def replay_scenario(seed):
    rng = random.Random(seed)
    settings = random_settings(rng)
    nodes = range(settings.fabric.count)
    rows = [
        (rng.randrange(4) * 50_000, rng.choice(nodes), rng.choice(nodes), rng.choice([0, 16, 600]))
        for _ in range(60)
    ]
    return replay(settings, *np.array(rows).T)


def pattern_scenario(seed):
    settings = random_settings(random.Random(seed), ["torus:4x4", "hypercube:2"])
    pattern = list(PATTERNS)[seed % len(PATTERNS)]
    return run_pattern(settings, pattern, load=0.6, size_bytes=64, messages=20, seed=seed)


def overflow_scenario(seed, direct=True):
    """Nodes flood each other while they compute, until one runs out of memory."""
    rng = random.Random(seed)
    settings = nm.Machine(topology="ring:5", settings={"node.memory_kib": 4}).settings
    builder = nm.Builder(settings)
    for node in range(5):
        code = builder.code(node)
        data = code.tensor(rng.choice([16, 64, 128]))
        with code.forever():
            code.post(data, rng.randrange(5))
            with code.repeat(rng.randrange(1, 9)):
                code.contract("bk,k->k", data, data.broadcast_to((70, data.size)), data)
    return simulate(settings, builder.image(), direct=direct)


def digest(scenario, *arguments):
    """All that a run gave, or its error, less the simulator's own costs."""
    try:
        fields = msgspec.structs.asdict(scenario(*arguments))
    except nm.MachineError as error:
        return f"{type(error).__name__}: {error}"
    del fields["simulator"]
    text = msgspec.json.encode(fields, enc_hook=lambda array: array.tolist())
    return hashlib.sha256(text).hexdigest()


def digests(count):
    scenarios = (program_scenario, replay_scenario, pattern_scenario, overflow_scenario)
    runs = [(scenario, seed) for scenario in scenarios for seed in range(count)]
    runs += [(wormhole_scenario, seed) for seed in range(count // 4)]  # Ranks meet every cycle.
    return {f"{scenario.__name__} {seed}": digest(scenario, seed) for scenario, seed in runs}


if __name__ == "__main__":
    everyone = world().gather(digests(int(sys.argv[1])))
    if world().is_first:
        print(json.dumps(everyone))
