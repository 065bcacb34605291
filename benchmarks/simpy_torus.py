"""The plain SimPy peer: a process for each node and a resource for each link of a K x K torus.

Usage: simpy_torus.py K ring|uniform COUNT. The workloads are those of simgrid_torus.cpp.
"""

import json
import random
import sys
import time
from collections import defaultdict
from collections.abc import Iterator

import simpy

WIRE_NS, LATENCY_NS = 2560, 1000


class Torus:
    def __init__(self, side: int) -> None:
        self.env, self.side = simpy.Environment(), side
        self.links: dict[tuple[int, int], simpy.Resource] = defaultdict(
            lambda: simpy.Resource(self.env)
        )
        self.inboxes = [simpy.Store(self.env) for _ in range(side * side)]
        self.messages = self.hops = 0

    def carry(self, node: int, target: int) -> Iterator[simpy.Event]:
        for stride in (1, self.side):
            while gap := (target // stride - node // stride) % self.side:
                here = node // stride % self.side
                there = (here + (1 if 2 * gap <= self.side else -1)) % self.side
                start, node = node, node + (there - here) * stride
                with self.links[start, node].request() as turn:
                    yield turn
                    yield self.env.timeout(WIRE_NS)
                yield self.env.timeout(LATENCY_NS)
                self.hops += 1
        self.messages += 1

    def snake(self, position: int) -> int:
        row, column = divmod(position % self.side**2, self.side)
        return row * self.side + (self.side - 1 - column if row % 2 else column)

    def ring(self, node: int, count: int) -> Iterator[simpy.Event]:
        following = self.snake(self.snake(node) + 1)
        for step in range(count):
            yield from self.carry(node, following)
            self.inboxes[following].put(step)
            yield self.inboxes[node].get()

    def uniform(self, node: int, count: int) -> Iterator[simpy.Event]:
        generator, nodes = random.Random(node), self.side**2
        for _ in range(count):
            yield from self.carry(node, (node + generator.randrange(1, nodes)) % nodes)


def main(side: int, workload: str, count: int) -> None:
    torus = Torus(side)
    for node in range(side * side):
        torus.env.process(getattr(torus, workload)(node, count))
    started = time.perf_counter()
    torus.env.run()
    simulate_s = time.perf_counter() - started
    print(json.dumps({"messages": torus.messages, "hops": torus.hops, "simulate_s": simulate_s}))


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
