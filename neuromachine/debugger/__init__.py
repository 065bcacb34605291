"""The debugger. `Machine.run(program, debug=f)` calls `f` with a `Debugger`, as `prompt` is."""

from .control import Stop
from .session import Breakpoint, Debugger
from .shell import QuitError, prompt
from .state import Message, NodeState

__all__ = ["Breakpoint", "Debugger", "Message", "NodeState", "QuitError", "Stop", "prompt"]
