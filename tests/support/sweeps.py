"""A program that notes each run of it, and the rows of a sweep's file."""

import csv
from pathlib import Path

NOTED = """
import os
import signal
import time

def main(node, *, size: int = 1, word: str = "plain"):
    if node.id == 0:
        with open("runs.log", "a") as log:
            print(size, os.getpid(), file=log)
        while len({row.split()[1] for row in open("runs.log")}) < int(os.environ.get("MEET", 0)):
            time.sleep(0.01)
        if os.environ.get("KILL_AT") == str(size):
            os.kill(os.getppid() if os.environ["KILL"] == "parent" else os.getpid(), signal.SIGKILL)
        yield node.send(1, [0.0] * size)
    elif node.id == 1:
        yield node.receive(0)

def report(job, outputs):
    return {f"on_{job.topology.count}": 1.5}
"""


def sizes_run():
    return sorted(int(line.split()[0]) for line in Path("runs.log").read_text().splitlines())


def rows_of(path):
    """Without the simulator's own cost, and the checksum that covers it."""
    with open(path, encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        del row["wall_s"]
        row["fingerprint"] = row["fingerprint"].partition("/")[0]
    return [list(row.items()) for row in rows]
