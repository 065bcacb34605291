"""The coprocessor: what its instructions cost, and their arithmetic.

`docs/coprocessors.md` specifies the costs, and `docs/arithmetic.md` the results. Which way a kernel
takes depends on shapes, strides and types alone, so that results never vary with addresses or with
what ran before.
"""

cimport cython
from cpython.buffer cimport PyBUF_RECORDS_RO, PyBUF_WRITE, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals
from cpython.memoryview cimport PyMemoryView_FromMemory
from libc.math cimport (
    INFINITY, M_2_PI, M_LN2, M_LOG2E, M_PI, atan, copysign, copysignf, cos, fabsf, floorf, fmodf,
    log, logf, powf, rint, rintf, sqrt, sqrtf, truncf,
)
from libc.stdint cimport INT64_MAX, int8_t, int16_t, int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport free, llabs, malloc
from libc.string cimport memmove, memset

from .opcodes cimport *
from .splitmix cimport draw

from fractions import Fraction
from math import ceil, prod

import numpy as np

from neuromachine.isa.table import ELEMENT_TYPES, TABLE, spellings


cdef extern from *:
    """
    #if __GNUC__ >= 12
    #define CPUS "arch=x86-64-v4", "avx2", "default"
    #else
    #define CPUS "avx2", "default"
    #endif
    #if defined(__x86_64__) && defined(__GLIBC__) && defined(__GNUC__) && !defined(__clang__)
    #define VECTORISED __attribute__((target_clones(CPUS), flatten)) void
    #else
    #define VECTORISED void
    #endif
    """
    # The return type of a function that is compiled for each kind of CPU, and chosen on import.
    ctypedef void vectorised "VECTORISED"
    ctypedef long long int128_t "__int128_t"
    int leading_zeros "__builtin_clzll"(uint64_t) noexcept

cdef extern from "<float.h>":
    const int DBL_MANT_DIG, FLT_MANT_DIG


include "kernels/nest.pxi"
include "kernels/functions.pxi"
include "kernels/transfer.pxi"
include "kernels/costs.pxi"
include "kernels/measure.pxi"
include "kernels/snapshot.pxi"
include "kernels/lanes.pxi"
include "kernels/positions.pxi"
include "kernels/reduction.pxi"
include "kernels/matrices.pxi"
include "kernels/contraction.pxi"
include "kernels/arrays.pxi"
include "kernels/analog.pxi"

_KINDS = {
    "lanes": LANES, "systolic": SYSTOLIC, "bit-serial": BIT_SERIAL, "analog": ANALOG, "none": NONE
}


@cython.final
cdef class Unit:
    """The coprocessor that a machine's nodes have. It keeps no state of any one node's.

    `peak_macs` is the MACs a cycle that no product exceeds. If it `holds_weights`, a product is
    cheaper when they are in place.
    """

    def __init__(self, settings):
        cdef Design* design = &self.design
        own = settings.coprocessor
        design.kind, design.lanes = _KINDS[own.kind], own.lanes
        design.startup_cycles = own.startup_cycles
        design.fused, design.packed = own.fused, own.packed
        design.input_bits, design.weight_bits = own.input_bits, own.weight_bits
        design.rows, design.columns = own.rows, own.columns
        design.double_buffered = own.double_buffered
        design.converter_bits, design.noise = own.converter_bits, own.noise
        self.cycle_ps = settings.node.cycle_ps if design.kind == NONE else own.cycle_ps
        design.settling_cycles = ceil(Fraction(str(own.settling_ns)) * 1000 / self.cycle_ps)
        design.write_cycles = ceil(Fraction(str(own.write_ns)) * 1000 / self.cycle_ps)
        byte_cycles = settings.node.memory_byte_ps / self.cycle_ps
        design.memory_cycles, design.memory_bytes = byte_cycles.as_integer_ratio()
        wide = min(own.input_bits, own.weight_bits) == 64
        design.plain = design.kind == LANES and wide and own.fused and not byte_cycles
        self.holds_weights, self.peak_macs = design.kind == ANALOG, peak_of(design)

    cdef const char* measure(
        self, int opcode, int function, const Operand* operands, bint weights_in_place, Work* work
    ) noexcept:
        cdef Operand aligned[3]
        cdef Task task
        cdef int table = table_slot(opcode)
        if not is_instruction(opcode, function):
            return NOT_AN_INSTRUCTION
        if table >= 0:
            if operands[table].rank == 0 or operands[table].extents[0] < 0:
                return "the table lacks an axis for the index to run along"
            with_first_row(aligned, operands, table)
            operands = aligned
        cdef const char* fault = check(opcode, operands)
        if not fault:
            task.opcode, task.function, task.weights_in_place = opcode, function, weights_in_place
            find_cost(&self.design, &task, operands, work)
        return fault

    cdef int execute(
        self, int opcode, int function, const Operand* operands, uint64_t key, Outcome* outcome
    ) except -1:
        outcome.overflows, outcome.fault = 0, NULL
        if self.design.kind == ANALOG and opcode == OP_CONTRACT and size_of(shape_of(operands, 3)):
            return run_analog(&self.design, function, operands, key, outcome)
        return _execute(opcode, function, operands, key, outcome)

    def apply(self, int opcode, int function, operands, uint64_t key, set held):
        """Run an instruction, and return its cycles, MACs and overflows.

        Operands are NumPy arrays, shaped as views would be, or numbers. A fault is a `ValueError`.
        `held` starts empty for each node, and remembers the weights that are in place.
        """
        cdef tuple given = tuple(operands)
        cdef Operand described[MAX_OPERANDS]
        cdef Number numbers[MAX_OPERANDS]
        cdef Work work
        cdef Outcome outcome
        if not is_instruction(opcode, function):
            raise ValueError(NOT_AN_INSTRUCTION.decode())
        describe_all(described, numbers, opcode, given)
        weights = fingerprint(given[2]) if self.holds_weights and opcode == OP_CONTRACT else None
        outcome.fault = self.measure(opcode, function, described, weights in held, &work)
        if not outcome.fault:
            self.execute(opcode, function, described, key, &outcome)
        if outcome.fault:
            raise ValueError(outcome.fault.decode())
        if weights is not None:
            held.add(weights)
        return work.cycles, work.macs, outcome.overflows

    def estimate(
        self, int opcode, int function, const int64_t[:, ::1] extents, const int64_t[::1] moves,
        operands, bint fixed_weights,
    ):
        """The cycles of an instruction for each row of extents, which may have any number of loops.

        `moves` has, for each loop, a bit for each operand that moves along it. Each operand is its
        element type and the most elements that it has, or `None` for a number.
        """
        cdef Task task
        cdef Py_ssize_t row
        cdef int slot, loop
        if extents.shape[1] != moves.shape[0] or not is_instruction(opcode, function):
            raise ValueError(NOT_AN_INSTRUCTION.decode())
        task.opcode, task.function, task.loop_count = opcode, function, moves.shape[0]
        task.moves = &moves[0]
        task.weights_in_place = fixed_weights and self.holds_weights and opcode == OP_CONTRACT
        for slot in range(operand_counts[opcode]):
            task.types[slot] = NUMBER
            if operands[slot] is not None:
                task.types[slot] = ELEMENT_TYPES.index(operands[slot][0])
                task.spans[slot] = operands[slot][1]
        result = np.empty(extents.shape[0], np.int64)
        cdef int64_t[::1] cycles = result
        for row in range(extents.shape[0]):
            task.extents, task.positions = &extents[row, 0], 1
            for loop in range(task.loop_count):
                task.positions *= task.extents[loop]
            cycles[row] = cycles_of(&self.design, &task)
        return result


cdef int copy_elements(const Operand* target, const Operand* source) except -1:
    copy_operand(target, source)
    return 0


cdef inline int _execute(
    int opcode, int function, const Operand* operands, uint64_t key, Outcome* outcome
) except -1:
    cdef Operand aligned[3]
    cdef const Operand* positions = operands
    cdef int table = table_slot(opcode)
    if table >= 0:
        with_first_row(aligned, operands, table)
        positions = aligned
    if size_of(shape_of(positions, operand_counts[opcode])) == 0:
        # Nothing is read, but a sum of no terms is still written.
        if opcode == OP_CONTRACT or opcode == OP_REDUCE:
            _dispatch(opcode, function, operands, key, outcome)
    elif table >= 0 and operands[table].extents[0] == 0:
        outcome.fault = OUTSIDE_TABLE
    else:
        _run_safely(opcode, function, operands, key, outcome)
    return 0


cdef inline int _run_safely(
    int opcode, int function, const Operand* operands, uint64_t key, Outcome* outcome
) except -1:
    cdef int slot = endangered_source(opcode, operands)
    if slot:
        return _run_from_snapshot(opcode, function, operands, slot, key, outcome)
    return _dispatch(opcode, function, operands, key, outcome)


cdef int _run_from_snapshot(
    int opcode, int function, const Operand* operands, int slot, uint64_t key, Outcome* outcome
) except -1:
    cdef Operand safe[MAX_OPERANDS]
    cdef Scratch scratch
    memmove(safe, operands, operand_counts[opcode] * sizeof(Operand))
    take_snapshot(&safe[slot], &scratch)
    try:
        return _run_safely(opcode, function, safe, key, outcome)
    finally:
        free(scratch.heap)


cdef int _dispatch(
    int opcode, int function, const Operand* operands, uint64_t key, Outcome* outcome
) except -1:
    if opcode == OP_CONTRACT:
        run_contraction(function, operands, outcome)
    elif opcode == OP_REDUCE:
        run_reduction(function, operands, 2, False, outcome)
    elif opcode == OP_GATHER or opcode == OP_SCATTER:
        run_lookup(opcode, function, operands, outcome)
    elif opcode == OP_ENUMERATE or opcode == OP_RANDOM:
        run_sequence(opcode, function, operands, key, outcome)
    elif opcode == OP_COPY:
        outcome.overflows = copy_operand(&operands[0], &operands[1])
    else:
        run_lanes(opcode, function, operands, outcome)
    return 0
