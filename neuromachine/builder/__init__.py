"""The builder: a typed Python API that emits instructions."""

from .builder import Builder
from .code import Code
from .inputs import InputForm, bind_inputs, name_inputs, random_input
from .job import Job
from .processor import Variable

__all__ = [
    "Builder",
    "Code",
    "InputForm",
    "Job",
    "Variable",
    "bind_inputs",
    "name_inputs",
    "random_input",
]
