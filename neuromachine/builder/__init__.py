"""The builder: a typed Python API that emits instructions."""

from .builder import Builder
from .code import Code
from .job import Job
from .processor import Variable

__all__ = ["Builder", "Code", "Job", "Variable"]
