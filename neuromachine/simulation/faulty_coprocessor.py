"""A coprocessor with dead lanes, a silent one, or one that runs a network's faulty neurons."""

from collections.abc import Sequence
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple

import numpy as np

from neuromachine.ext.coprocessor import Unit
from neuromachine.isa.image import Array
from neuromachine.isa.patches import Patch, Reweighting, Stuck
from neuromachine.isa.table import MNEMONICS
from neuromachine.machine import Settings
from neuromachine.machine.value_faults import neuron_lanes


def _code(mnemonic: str) -> tuple[int, int]:
    row, function = MNEMONICS[mnemonic]
    return row.opcode, function


_ACCUMULATE, _ADD, _COPY, _CONVERT = map(_code, ("contract.add", "lane.add", "copy", "convert"))
_CONTRACT = _ACCUMULATE[0]
# A program steers by some of its arithmetic, so only its sums and activations fall silent.
# A compiled model does not, and its neurons' biases and scales fall silent too.
_NEURAL = ("contract", "sign", "step", "ramp", "relu", "sigmoid", "tanh", "arctan")
_ARITHMETIC = ("contract", "activate", "lane", "muladd", "clamp", "convert")
_SILENCED_IN_PROGRAMS, _SILENCED_IN_MODELS = (
    {_code(mnemonic) for mnemonic in MNEMONICS if set(mnemonic.split(".")).intersection(words)}
    for words in (_NEURAL, _ARITHMETIC)
)


class ZeroPoint(NamedTuple):
    """Of a product whose weights are operand `slot`: the integer input that stands for 0."""

    slot: int
    value: int


class FaultyCoprocessor:
    """One node's. A fault with a time strikes the instructions that end after it.

    `weights` keeps each patch's faulty weights. It is None if bits flip in this node's memory.
    """

    def __init__(self, settings: Settings, unit: Unit, runs_model: bool) -> None:
        self._settings, self._unit = settings, unit
        self._silenced = _SILENCED_IN_MODELS if runs_model else _SILENCED_IN_PROGRAMS
        self.silent_ps: float = np.inf
        self.dead_lanes_ps: dict[int, int] = {}
        self.patches: dict[int, list[Patch]] = {}
        self.zero_points: dict[int, ZeroPoint] = {}
        self.spared: set[int] = set()
        self.weights: dict[Reweighting, Array] | None = None

    def affects(self, number: int, opcode: int, function: int, end_ps: int) -> bool:
        return number not in self.spared and (
            number in self.patches
            or (opcode == _CONTRACT and bool(self.dead_lanes_ps))
            or (end_ps > self.silent_ps and (opcode, function) in self._silenced)
        )

    def execute(
        self,
        number: int,
        opcode: int,
        function: int,
        operands: Sequence[Any],
        key: int,
        end_ps: int,
    ) -> int:
        """Do an instruction's arithmetic, and return its overflows. A trap is `ArithmeticError`."""
        code, patches = (opcode, function), self.patches.get(number, [])
        result, overflows = _distinct(operands[0]), 0
        is_silent = end_ps > self.silent_ps and code in self._silenced
        zero = self.zero_points.get(number)
        if is_silent and opcode == _CONTRACT:
            np.copyto(result, _without_inputs(code, operands, zero), "unsafe")
        elif is_silent:  # In fixed point, the real 0 is a conversion's zero point.
            self._apply(_COPY, [result, operands[4] if code == _CONVERT else 0], key)
        elif opcode == _CONTRACT:
            patch = next((each for each in patches if isinstance(each, Reweighting)), None)
            overflows = self._contract(code, list(operands), patch, zero, key, end_ps)
        else:
            overflows = self._apply(code, operands, key)
        for stuck in patches:
            if isinstance(stuck, Stuck):
                np.copyto(result, stuck.values, where=stuck.where)
                overflows += stuck.overflows * (result.size // stuck.values.size)
        return overflows

    def _contract(
        self,
        code: tuple[int, int],
        operands: list[Array],
        patch: Reweighting | None,
        zero: ZeroPoint | None,
        key: int,
        end_ps: int,
    ) -> int:
        sums = _distinct(operands[0])
        dead = self._on_dead_lanes(operands, end_ps)
        if patch:
            weights = self._faulty_weights(patch, operands[patch.slot], sums.dtype)
            operands[patch.slot] = np.broadcast_to(weights, operands[0].shape)
        spared = 0 if dead is None else _without_inputs(code, operands, zero)
        overflows = self._apply(code, operands, key)
        if patch:
            overflows += self._add(sums, patch.inputs)
        if dead is not None:
            np.copyto(sums, spared, "unsafe", dead)
        return overflows + (self._add(sums, patch.biases) if patch else 0)

    def _on_dead_lanes(self, operands: list[Array], end_ps: int) -> Array | None:
        lanes = tuple(lane for lane, time_ps in self.dead_lanes_ps.items() if end_ps > time_ps)
        if not lanes:
            return None
        y = operands[0]
        x_strides, w_strides = (each.strides or (0,) * y.ndim for each in operands[1:])
        # Lanes span separate products too, but these take an array in turn.
        shares_lanes = self._settings.coprocessor.kind not in ("systolic", "analog")
        shape = tuple(
            extent if of_y and of_w and (shares_lanes or not of_x) else 1
            for extent, of_y, of_x, of_w in zip(
                y.shape, y.strides, x_strides, w_strides, strict=True
            )
        )
        return _dealt_to(lanes, neuron_lanes(self._settings), shape)

    def _faulty_weights(self, patch: Reweighting, stored: Array, sum_type: Any) -> Array:
        if self.weights is not None and patch in self.weights:
            return self.weights[patch]
        weights = _changed(_distinct(stored), patch.change, sum_type)
        if self.weights is not None:
            self.weights[patch] = weights
        return weights

    def _add(self, sums: Array, terms: Array) -> int:
        if not terms.any():
            return 0
        terms = terms.astype(np.float32) if sums.dtype.kind == "f" else _whole(terms, np.int64)
        return self._apply(_ADD, [sums, sums, np.broadcast_to(terms, sums.shape)], 0)

    def _apply(self, code: tuple[int, int], operands: Sequence[Any], key: int) -> int:
        try:
            return self._unit.apply(*code, operands, key, set())[2]
        except ValueError as error:
            raise ArithmeticError(error) from None


def _without_inputs(
    code: tuple[int, int], operands: Sequence[Array], zero: ZeroPoint | None
) -> Array | int:
    """What a product gives where its sums stand for 0."""
    y = operands[0]
    earlier = _distinct(y).copy() if code == _ACCUMULATE else 0
    if zero is None:
        return earlier
    weights = np.broadcast_to(operands[zero.slot], y.shape)
    strides = zip(y.strides, weights.strides, strict=True)
    neurons = (slice(1 if of_y and not of_w else None) for of_y, of_w in strides)
    summed = tuple(axis for axis, stride in enumerate(y.strides) if not stride)
    sums = weights[(*neurons, ...)].sum(summed, np.int64, keepdims=True)
    return np.asarray(earlier + zero.value * sums)


@lru_cache(maxsize=1024)
def _dealt_to(lanes: tuple[int, ...], lane_count: int, shape: tuple[int, ...]) -> Array:
    """Which neurons these lanes have. They are dealt in order, last axis first."""
    return np.isin(np.arange(prod(shape)) % lane_count, lanes).reshape(shape)


def _distinct(view: Array) -> Array:
    """A view's elements once each: an axis that does not move has length 1."""
    return view[(*(slice(None if stride else 1) for stride in view.strides), ...)]


def _changed(weights: Array, change: Array, sum_type: Any) -> Array:
    """Integers take a wider type if they need one, so that a fault is not cut to their range."""
    if not change.any():
        return weights
    with np.errstate(all="ignore"):  # A flipped bit may have made any number.
        changed = weights + change
        if sum_type.kind == "f":
            return np.asarray(changed, np.float32)
    largest = np.abs(changed).max()
    types = (np.int8, np.int16, np.int32)
    return _whole(changed, next((t for t in types if largest <= np.iinfo(t).max), np.int64))


def _whole(values: Array, dtype: Any) -> Array:
    limits = np.iinfo(dtype)
    return np.asarray(
        np.clip(np.rint(values), max(limits.min, -(2**62)), min(limits.max, 2**62)), dtype
    )
