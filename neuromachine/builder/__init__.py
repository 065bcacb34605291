"""The builder: a typed Python API that emits instructions."""

from . import collectives
from .builder import Builder
from .code import Code
from .farm import farm
from .inputs import InputForm, bind_inputs, name_inputs, random_input
from .job import Job
from .layers import Layer, take_faults
from .matrix import Matrix
from .parameters import Count, Fraction, Positive, ProperFraction, Rows, Side, Whole
from .problem import Input, take_inputs
from .processor import Variable
from .shares import Share, Split
from .text import Text
from .tiles import Tiles

__all__ = [
    "Builder",
    "Code",
    "Count",
    "Fraction",
    "Input",
    "InputForm",
    "Job",
    "Layer",
    "Matrix",
    "Positive",
    "ProperFraction",
    "Rows",
    "Share",
    "Side",
    "Split",
    "Text",
    "Tiles",
    "Variable",
    "Whole",
    "bind_inputs",
    "collectives",
    "farm",
    "name_inputs",
    "random_input",
    "take_faults",
    "take_inputs",
]
