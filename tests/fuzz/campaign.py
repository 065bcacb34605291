"""Runs a fuzzer's cases. A case depends only on its number, so any can be run again alone."""

import signal
import traceback
import warnings
from collections import Counter
from contextlib import contextmanager
from importlib import import_module
from random import Random

from neuromachine.errors import NeuromachineError

READERS = ("assembler", "image_loader", "interpreter", "replay_reader")
HANG_CPU_S = 5


class Hang(BaseException):
    """Not an `Exception`, so that the product cannot turn it into a refusal."""


def inputs_per_case(reader):
    return getattr(import_module(f"fuzz.{reader}"), "INPUTS_PER_CASE", 1)


def run(reader, numbers, folder):
    """Count the inputs that are accepted and refused. Returns that, and the faults by place."""
    module, inputs = import_module(f"fuzz.{reader}"), inputs_per_case(reader)
    outcomes, faults = Counter(), {}
    with _strict(), module.fuzzer(folder) as attempt:
        for number in numbers:
            signal.setitimer(signal.ITIMER_PROF, HANG_CPU_S)
            try:
                attempt(Random(number))
                outcomes["accepted"] += inputs
            except NeuromachineError:
                outcomes["refused"] += inputs
            except (Exception, Hang) as error:
                outcomes["faulty"] += inputs
                frame = traceback.extract_tb(error.__traceback__)[-1 - isinstance(error, Hang)]
                place = f"{type(error).__name__} at {frame.filename}:{frame.lineno}"
                faults.setdefault(place, f"case {number}: {str(error)[:200]}")
    return outcomes, faults


@contextmanager
def _strict():
    """Warnings and hangs are faults too."""

    def hang(*_):
        raise Hang

    previous = signal.signal(signal.SIGPROF, hang)
    try:
        with warnings.catch_warnings(action="error"):
            yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)


@contextmanager
def rewritable(path):
    """A function that replaces a file's bytes, far faster than opening it each time."""
    with open(path, "wb", buffering=0) as file:

        def rewrite(data):
            file.seek(0)
            file.truncate(file.write(data))
            return path

        yield rewrite
