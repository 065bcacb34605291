cimport cython
from libc.stdint cimport int64_t, uint64_t

from .opcodes cimport MAX_RANK


# A view whose bounds have been checked. A rank of 0 is one element, which serves any shape.
cdef struct Operand:
    char* data
    int element_type
    int rank
    int64_t extents[MAX_RANK]
    int64_t strides[MAX_RANK]  # In elements.


cdef struct Work:
    int64_t cycles
    int64_t macs
    int64_t positions


cdef struct Outcome:
    int64_t overflows  # Elements that were saturated.
    const char* fault  # NULL, or why the values make the instruction trap.


cdef enum Kind:
    LANES, SYSTOLIC, BIT_SERIAL, ANALOG, NONE


# The settings of a coprocessor, with times in its own cycles.
cdef struct Design:
    Kind kind
    int64_t lanes, startup_cycles, input_bits, weight_bits
    bint fused, packed
    int64_t rows, columns
    bint double_buffered
    int64_t settling_cycles, write_cycles, converter_bits
    double noise
    int64_t memory_cycles, memory_bytes  # So many bytes take so many cycles.
    bint plain  # Lanes whose costs depend on no type, which are quicker to find.


@cython.final
cdef class Unit:
    cdef Design design
    cdef readonly bint holds_weights
    cdef readonly object cycle_ps, peak_macs

    # Checks shapes and types and finds the cost, without touching data. Returns NULL or the fault.
    cdef const char* measure(
        self, int opcode, int function, const Operand* operands, bint weights_in_place, Work* work
    ) noexcept

    # Does the arithmetic of a measured instruction. `key` seeds random numbers.
    cdef int execute(
        self, int opcode, int function, const Operand* operands, uint64_t key, Outcome* outcome
    ) except -1


# Copies between operands of one type and shape that do not overlap, as messages need.
cdef int copy_elements(const Operand* target, const Operand* source) except -1

# A NumPy view of an operand's own memory.
cdef object as_array(const Operand* operand)
