"""The public API, which `neuromachine` exports together with the builder."""

from neuromachine.errors import (
    DeadlockError,
    FaultError,
    InputError,
    MachineError,
    NeuromachineError,
    ProgramError,
    TimeLimitError,
    TrapError,
    unknown,
)
from neuromachine.isa.image import Image
from neuromachine.isa.limits import check_memory, check_samples
from neuromachine.isa.operands import View
from neuromachine.isa.table import ANY, HOST
from neuromachine.machine import Settings, Topology
from neuromachine.report.document import to_json
from neuromachine.report.stored import read_result
from neuromachine.report.summary import summary
from neuromachine.simulation import Node, NodeHandle
from neuromachine.simulation.ranks import world
from neuromachine.simulation.result import Result

from .comparing import diff
from .machine import Machine
from .models import compile_model, differentiate
from .page import to_html
from .sweeps import sweep

__all__ = [
    "ANY",
    "HOST",
    "DeadlockError",
    "FaultError",
    "Image",
    "InputError",
    "Machine",
    "MachineError",
    "NeuromachineError",
    "Node",
    "NodeHandle",
    "ProgramError",
    "Result",
    "Settings",
    "TimeLimitError",
    "Topology",
    "TrapError",
    "View",
    "check_memory",
    "check_samples",
    "compile_model",
    "diff",
    "differentiate",
    "read_result",
    "summary",
    "sweep",
    "to_html",
    "to_json",
    "unknown",
    "world",
]
