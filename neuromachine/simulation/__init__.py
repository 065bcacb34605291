"""The simulation: an image or Python generators on a machine, over one rank or many."""

from .curve import run_curve
from .driver import Progress
from .patterns import PATTERNS
from .python_node import Node, NodeHandle
from .result import Result
from .run import simulate
from .traffic import replay, run_pattern

__all__ = [
    "PATTERNS",
    "Node",
    "NodeHandle",
    "Progress",
    "Result",
    "replay",
    "run_curve",
    "run_pattern",
    "simulate",
]
