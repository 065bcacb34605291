"""Parts of tensors, written as the operands of assembly are."""

import ast
from collections.abc import Mapping

import numpy as np

from neuromachine.errors import InputError
from neuromachine.isa.expressions import Evaluator
from neuromachine.isa.image import Array
from neuromachine.isa.operands import Register, Scalar, View
from neuromachine.isa.source import AssemblyError, read_lines


def parse_view(text: str, tensors: Mapping[str, View]) -> View:
    try:
        line, *more = read_lines(f"print {text}", "")
        arguments = line.arguments().args
        if not more and len(arguments) == 1:
            view = Evaluator(line, tensors)(arguments[0])
            if isinstance(view, View):
                return view
    except AssemblyError as error:
        # Its line and column would mean nothing.
        raise InputError(str(error).partition(": ")[2]) from None
    except KeyError as error:
        raise InputError(f"the machine has no type {error} to convert") from None
    raise InputError(f"expected a tensor or a part of one, as in x[0, 2:8], not {text!r}")


def view_operands(instruction: str, tensors: Mapping[str, View]) -> list[str]:
    """Those operands of an instruction in a listing that name a tensor."""
    (line,) = read_lines(instruction, "")
    return [
        ast.unparse(operand)
        for operand in line.arguments().args
        if any(isinstance(part, ast.Name) and part.id in tensors for part in ast.walk(operand))
    ]


def read_view(view: View, whole: Array, registers: Mapping[str, int]) -> Array:
    """The elements of a view, given all of its segment."""

    def value(scalar: Scalar) -> int:
        return registers.get(str(scalar), 0) if isinstance(scalar, Register) else scalar

    width, shape = np.dtype(view.dtype).itemsize, tuple(map(value, view.shape))
    origin = view.offset + sum(value(register) * scale for register, scale in view.indices)
    reaches = [(extent - 1) * stride for extent, stride in zip(shape, view.strides, strict=True)]
    first = origin + sum(reach for reach in reaches if reach < 0)
    last = origin + sum(reach for reach in reaches if reach > 0)
    try:
        if 0 in shape:
            return np.zeros(shape, view.dtype)
        if first >= 0 and (last + 1) * width <= whole.nbytes:
            strides = [stride * width for stride in view.strides]
            return np.ndarray(shape, view.dtype, whole, origin * width, strides)
    except (ValueError, OverflowError) as error:
        raise InputError(f"the view has the shape {shape}: {error}") from None
    count = whole.nbytes // width
    raise InputError(f"the view reaches elements {first:,} to {last:,} of a tensor of {count:,}")
