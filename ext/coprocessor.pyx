"""The coprocessor: what its instructions cost, and their arithmetic.

`docs/arithmetic.md` specifies the results. Which way a kernel takes depends on shapes, strides and
types alone, so that they never vary with addresses or with what ran before.
"""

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

import numpy as np

from neuromachine.isa.table import ELEMENT_TYPES, TABLE, spellings


cdef extern from *:
    """
    #if defined(__x86_64__) && defined(__GLIBC__) && defined(__GNUC__) && !defined(__clang__)
    #define VECTORISED __attribute__((target_clones("avx2", "default"), flatten)) void
    #else
    #define VECTORISED void
    #endif
    """
    # The return type of a function that is compiled twice, and chosen by the CPU on import.
    ctypedef void vectorised "VECTORISED"
    ctypedef long long int128_t "__int128_t"

cdef extern from "<float.h>":
    const int DBL_MANT_DIG, FLT_MANT_DIG


include "kernels/nest.pxi"
include "kernels/transfer.pxi"
include "kernels/functions.pxi"
include "kernels/measure.pxi"
include "kernels/snapshot.pxi"
include "kernels/lanes.pxi"
include "kernels/positions.pxi"
include "kernels/reduction.pxi"
include "kernels/matrices.pxi"
include "kernels/contraction.pxi"


cdef const char* measure(
    int opcode, int function, const Operand* operands, int64_t lanes, Work* work
) noexcept:
    cdef Operand aligned[3]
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
        find_cost(opcode, operands, lanes, work)
    return fault


cdef int execute(
    int opcode, int function, const Operand* operands, uint64_t key, Outcome* outcome
) except -1:
    outcome.overflows, outcome.fault = 0, NULL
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


cdef int copy_elements(const Operand* target, const Operand* source) except -1:
    copy_operand(target, source)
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


include "kernels/arrays.pxi"
