"""Recordings of the random scenarios. Run as a module, it prints a digest of each one's files."""

import hashlib
import json
import random
import sys
from pathlib import Path

from support import scenarios

import neuromachine as nm
from neuromachine.simulation.ranks import world


def record(seed, folder, direct=True, **options):
    """Every fourth scenario is traffic, the others are programs. Every fifth has wormholes."""
    rng = random.Random(seed)
    make_settings = scenarios.random_settings if seed % 5 else scenarios.wormhole_settings
    machine = nm.Machine.of(make_settings(rng))
    options |= {"trace": folder / "trace", "messages_csv": folder / "messages.csv", "seed": seed}
    nodes = range(machine.topology.count)
    if seed % 4 == 0:
        columns = (range(0, 200, 50), nodes, nodes, [0, 16, 600], range(machine.topology.networks))
        return machine.replay([[*map(rng.choice, columns)] for _ in range(40)], **options)
    in_python = rng.sample(nodes, rng.randint(1, len(nodes))) if seed % 4 == 1 else ()
    image, generators, processes = scenarios.random_program(rng, machine.settings, in_python)
    return machine.run(image, nodes=generators, processes=processes, direct=direct, **options)


def digest(seed, folder, direct=True):
    path = record(seed, folder, direct).critical_path
    files = (folder / "trace", folder / "messages.csv")
    contents = world().share(lambda: [file.read_bytes() for file in files])
    return [hashlib.sha256(each).hexdigest() for each in (*contents, repr(path).encode())]


if __name__ == "__main__":
    digests = [digest(seed, Path(sys.argv[2])) for seed in range(int(sys.argv[1]))]
    world().share(lambda: print(json.dumps(digests)))
