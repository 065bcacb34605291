"""Seeded random wormhole machines, with as few channels and buffers as are allowed."""

import neuromachine as nm

ROUTINGS = ["dimension-order", "adaptive", "valiant"]
# A topology, its directions, and the classes of virtual channels that one leg of a route needs.
SHAPES = [
    ("ring:2", "both", 1),
    ("ring:8", "both", 2),
    ("torus:4x4", "both", 2),
    ("torus:5x2", "both", 2),
    ("grid:3x4", "both", 1),
    ("hypercube:3", "both", 1),
    ("torus:4x3", "one-way", 2),
    ("torus:3x3", "opposed", 2),
    ("edges:0-1,1-2,2-3,3-4,4-5,5-0,0-6", "both", 4),
    ("edges:0-1,1-2,2-3,3-0,1-0,2-0", "one-way", 3),
]


def fewest_channels(classes, routing):
    return {"dimension-order": classes, "adaptive": classes + 1, "valiant": 2 * classes}[routing]


def random_wormhole(rng, routing=None):
    """Arguments for `nm.Machine`."""
    topology, directions, classes = rng.choice(SHAPES)
    routing = routing or rng.choice(ROUTINGS)
    count = nm.Machine(topology=topology).topology.count
    slow = {"source": rng.randrange(count), "bandwidth_mb_s": rng.choice([90, 300])}
    far = {"target": rng.randrange(count), "latency_ns": rng.choice([1, 500])}
    settings = {
        "link.switching": "wormhole",
        "link.routing": routing,
        "link.directions": directions,
        "link.virtual_channels": fewest_channels(classes, routing) + rng.choice([0, 0, 1, 3]),
        "link.buffer_flits": rng.choice([1, 3, 16]),
        "link.flit_bytes": rng.choice([8, 16]),
        "link.router_cycles": rng.choice([1, 2, 3, 4, 7]),
        "link.bandwidth_mb_s": rng.choice([400, 333.3]),
        "link.latency_ns": rng.choice([10, 40, 300]),
        "link.packet_bytes": rng.choice([16, 64]),
        "link.header_bytes": rng.choice([0, 4]),
        "link.channels": rng.choice(["buffered", "rendezvous"]),
        "link.overrides": rng.choice([[], [], [slow], [slow, far]]),
        "link.injection_mb_s": rng.choice([0, 0, 250]),
        "link.injection_setup_ns": rng.choice([0, 0, 50]),
        "node.message_cycles": rng.choice([0, 4]),
        "host.node": rng.randrange(count),
        "host.other_nodes": rng.choice([[], [], [count - 1], "all"]),
        "host.preloaded": rng.random() < 0.3,
    }
    return {"topology": topology, "settings": settings}
