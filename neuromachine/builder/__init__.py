"""The builder: a typed Python API that emits instructions."""

from . import collectives
from .builder import Builder
from .code import Code
from .farm import farm
from .inputs import InputForm, bind_inputs, name_inputs, random_input
from .job import Job
from .problem import Input, take_inputs
from .processor import Variable
from .shares import Share

__all__ = [
    "Builder",
    "Code",
    "Input",
    "InputForm",
    "Job",
    "Share",
    "Variable",
    "bind_inputs",
    "collectives",
    "farm",
    "name_inputs",
    "random_input",
    "take_inputs",
]
