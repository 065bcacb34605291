"""The ring of simgrid_torus.cpp through SimGrid's Python bindings (Debian's python3-simgrid).

Usage: simgrid_torus.py K ring COUNT.
"""

import json
import sys
import time

import simgrid

MESSAGE_BYTES = 256


def main(side: int, count: int) -> None:
    options = ["network/crosstraffic:0", "network/optim:Full", "contexts/stack-size:256"]
    engine = simgrid.Engine(["", "--log=root.thresh:warning", *(f"--cfg={o}" for o in options)])
    hosts = {}

    def add_host(zone: simgrid.NetZone, _: list[int], node: int) -> tuple[object, None]:
        hosts[node] = zone.create_host(str(node), 1e9).seal()
        return hosts[node].netpoint, None

    def snake(position: int) -> int:
        row, column = divmod(position % side**2, side)
        return row * side + (side - 1 - column if row % 2 else column)

    def ring(node: int) -> None:
        own, following = (simgrid.Mailbox.by_name(str(n)) for n in (node, snake(snake(node) + 1)))
        for step in range(count):
            send = following.put_async(step, MESSAGE_BYTES)
            own.get()
            send.wait()

    callbacks = simgrid.ClusterCallbacks(add_host, None, None)
    duplex = simgrid.Link.SharingPolicy.SPLITDUPLEX
    simgrid.NetZone.create_torus_zone(
        "torus", None, [side] * 2, callbacks, 1e8, 1e-6, duplex
    ).seal()
    for node, host in hosts.items():
        simgrid.Actor.create("node", host, ring, node)
    started = time.perf_counter()
    engine.run()
    print(json.dumps({"hops": side**2 * count, "simulate_s": time.perf_counter() - started}))


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[3]))
