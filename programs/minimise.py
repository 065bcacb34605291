"""Descends on a model's input, to a minimum of its output or to a root of its equations."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
import onnx
from msgspec import Meta

import neuromachine as nm
from neuromachine import collectives

if TYPE_CHECKING:
    from neuromachine.compiler.training.embedding import Differentiable

LENGTHS = 2.0 ** np.arange(3, -13, -1)  # Of a step. The nodes share them out, to try them.
MEMORY = 8  # The steps from which the curvature is estimated.
ROUNDING = 1e-5  # Two values that differ by less than this share are not told apart.
MOST_STALLS = 3


def build(
    job: nm.Job,
    *,
    model: str = "",
    goal: Literal["auto", "minimum", "root"] = "auto",
    tolerance: nm.Positive = 1e-4,
    steps: Annotated[int, Meta(ge=1, le=10**9)] = 2000,
    n: Annotated[int, Meta(ge=2, le=4096)] = 32,
) -> nm.Image:
    """`goal=auto` minimises a single output, and makes several zero. `n` sizes the example."""
    if bool(model) != bool(job.inputs):
        raise nm.InputError("give both --param model=FILE.onnx and --input start=FILE, or neither")
    rank = max(map(np.ndim, job.inputs.values()), default=1)
    axes = " ".join(f"axis{number}" for number in range(rank))
    data = nm.take_inputs(job, lambda random: {"start": random.normal(size=n)}, start=axes)
    builder = nm.Builder(job.settings)
    code = builder.code()
    f = nm.differentiate(code, model or example(job.generator("equations"), n), data["start"])
    finds_root = goal == "root" or f.y.size > 1
    if goal == "minimum" and finds_root:
        raise nm.InputError(f"goal=minimum needs a model with one output value, not {f.y.size:,}")

    x = collectives.feed(code, builder.inputs(data)["start"]).reshape(-1)
    descent, errors = Descent(code, f, x, finds_root), f.y if finds_root else f.dx
    sizes, stalls, taken = code.tensor(errors.size), code.variable(), code.variable()
    unmet = f"the {'output' if finds_root else 'gradient'} is still above {tolerance:g}"
    advice = "try another start, or a larger --param tolerance"
    with code.forever():
        descent.look()
        code.muladd(sizes, descent.value, 0.0, errors)  # This is NaN unless the value is finite.
        code.activate("abs", sizes, sizes)
        code.require(sizes, "<", np.inf, "the model's value or gradient is not finite here")
        code.leave_if(code.holds(sizes, "<=", tolerance), "==", 1)
        with code.when(taken, "==", steps):
            code.fail(
                f"no convergence in {steps:,} steps: {unmet}; raise --param steps, or {advice}"
            )
        descent.aim(taken)
        stalls.set((stalls + 1) * (1 - descent.move()))
        with code.when(stalls, "==", MOST_STALLS):
            code.fail(f"no convergence: no step leads down, but {unmet}; {advice}")
        taken += 1

    code.store(count := code.tensor((), "int64"), taken)
    collectives.collect(code, builder.output("x", data["start"].shape), x)
    collectives.collect(code, builder.output("y", f.y.fixed_shape), f.y)
    collectives.collect(code, builder.output("steps", (), "int64"), count)
    return builder.image()


class Descent:
    """Limited-memory BFGS. All nodes keep the same state, and each tries other step lengths."""

    def __init__(self, code: nm.Code, f: "Differentiable", x: nm.View, is_root: bool) -> None:
        self.code, self.f, self.x, self.is_root = code, f, x, is_root
        self.value, self.scale, self.length = (code.tensor(()) for _ in range(3))
        self.gradient, self.direction = code.tensor(x.size), code.tensor(x.size)
        # The last steps, the changes of gradient that they made, and 1 / (step @ change).
        self.s, self.t = code.tensor((MEMORY, x.size)), code.tensor((MEMORY, x.size))
        self.rho = code.tensor(MEMORY)

    def look(self) -> None:
        self.code.copy(self.f.x, self.x)
        self._evaluate(self.value)

    def aim(self, step: nm.Variable) -> None:
        """Learn from the last step, then multiply the gradient by the inverse curvature."""
        code, d, s, t, rho = self.code, self.direction, self.s, self.t, self.rho
        alpha, a, b = code.tensor(MEMORY), code.tensor(()), code.tensor(())
        new = step % MEMORY
        code.lane("mul", s[new], d, self.length)
        code.lane("sub", t[new], self.f.dx, self.gradient)
        code.copy(self.gradient, self.f.dx)
        code.matmul(a, s[new], t[new])
        code.matmul(b, t[new], t[new])
        code.copy(rho[new], 0)
        with code.when(step, "==", 0):
            code.lane("pow", self.scale, b, -0.5)
        with code.when(code.holds(a, ">", 1e-30), "==", 1):
            code.lane("div", rho[new], 1.0, a)
            code.lane("div", self.scale, a, b)

        code.activate("neg", d, self.gradient)
        with code.repeat(MEMORY) as age:
            k = (step - age) % MEMORY
            code.matmul(a, s[k], d)
            code.lane("mul", alpha[k], a, rho[k])
            code.activate("neg", a, alpha[k])
            code.muladd(d, t[k], a, d)
        code.lane("mul", d, d, self.scale)
        with code.repeat(MEMORY + 1, 1) as age:
            k = (step + age) % MEMORY
            code.matmul(b, t[k], d)
            code.lane("mul", b, b, rho[k])
            code.lane("sub", a, alpha[k], b)
            code.muladd(d, s[k], a, d)

    def move(self) -> nm.Variable:
        """Take the best of the lengths. Gives 0, and forgets the curvature, if none leads down."""
        code, lengths = self.code, self.code.constant(LENGTHS)
        gains, best, mine = (
            code.tensor(len(LENGTHS)),
            code.tensor((), "int32"),
            nm.Share(code, len(LENGTHS)),
        )
        with code.repeat(mine.start + mine.length, mine.start) as k:
            self._try(lengths[k], gains[k])
        collectives.all_gather(code, gains)
        code.reduce("argmax", best, gains)
        k = code.load(best)
        moves = code.holds(gains[k], ">", 0.0)
        code.lane("mul", self.length, lengths[k], moves)
        with code.when(moves, "==", 1):
            code.muladd(self.x, self.direction, self.length, self.x)
        with code.when(moves, "==", 0):
            k.set(len(LENGTHS) - 1)
            code.copy(self.direction, 0)
            code.copy(self.rho, 0)
        code.lane("mul", self.scale, self.scale, lengths[k])
        return moves

    def _try(self, length: nm.View, gain: nm.View) -> None:
        """How far the value falls. Where rounding hides that, the slopes at both ends tell."""
        code, f = self.code, self.f
        value, noise, size = (code.tensor(()) for _ in range(3))
        code.muladd(f.x, self.direction, length, self.x)
        self._evaluate(value)
        code.lane("sub", gain, self.value, value)
        code.activate("abs", size, gain)
        code.activate("abs", noise, self.value)
        code.lane("mul", noise, noise, ROUNDING)
        with code.when(code.holds(size, "<=", noise), "==", 1):
            code.lane("add", f.dx, f.dx, self.gradient)
            code.lane("sub", f.x, self.x, f.x)
            code.matmul(gain, f.dx, f.x)
            code.lane("mul", gain, gain, 0.5)
        with code.when(code.holds(gain, "<", np.inf), "==", 0):
            code.copy(gain, 0)

    def _evaluate(self, value: nm.View) -> None:
        """The value at `f.x`, and its gradient in `f.dx`. A root minimises the sum of squares."""
        code, f = self.code, self.f
        f.forward()
        if self.is_root:
            code.matmul(value, f.y, f.y)
            code.lane("mul", f.dy, f.y, 2.0)
        else:
            code.copy(value, f.y[0])
            code.copy(f.dy, 1)
        f.backward()


def example(random: np.random.Generator, n: int) -> onnx.ModelProto:
    """The equations `x + tanh(x a) = b`, which have one root since `a` is small."""
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 17]>
        equations (float[{n}] x) => (float[{n}] y) {{
            [couple] sums = MatMul(x, a)
            [bend] bent = Tanh(sums)
            [add] left = Add(x, bent)
            [subtract] y = Sub(left, b)
        }}""")
    arrays = {"a": random.normal(0, 0.3 / n**0.5, (n, n)), "b": random.normal(size=n)}
    for name, array in arrays.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(array.astype("f4"), name))
    return model


def report(job: nm.Job, outputs: dict[str, Any]) -> dict[str, Any]:
    y = outputs["y"]
    figure = {"value": y[0]} if y.size == 1 else {"largest_output": np.abs(y).max()}
    return {"steps": outputs["steps"], **figure}
