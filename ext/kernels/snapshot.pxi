# Sources are read before anything is written: one that the result overlaps is copied first.

cdef enum:
    SMALL_SCRATCH_WORDS = 2048


# Memory for one instruction, which comes from the heap only if much is needed.
cdef struct Scratch:
    void* heap
    int64_t small[SMALL_SCRATCH_WORDS]


# The bytes from an operand's lowest element to the end of its highest.
cdef struct Span:
    char* start
    char* end


cdef inline char* reserve(Scratch* scratch, int64_t size_bytes) except NULL:
    """The caller frees `scratch.heap`."""
    scratch.heap = NULL
    if size_bytes <= <int64_t>sizeof(scratch.small):
        return <char*>scratch.small
    scratch.heap = malloc(size_bytes)
    if not scratch.heap:
        raise MemoryError(f"no {size_bytes} bytes are left for a coprocessor instruction")
    return <char*>scratch.heap


cdef inline Span span_of(const Operand* operand) noexcept:
    cdef int64_t below = 0, above = 1, reach
    cdef int64_t width = element_bytes(operand.element_type)
    cdef int axis
    for axis in range(operand.rank):
        reach = (operand.extents[axis] - 1) * operand.strides[axis]
        below += min(reach, 0)
        above += max(reach, 0)
    return Span(operand.data + below * width, operand.data + above * width)


cdef inline bint _same_view(const Operand* a, const Operand* b) noexcept:
    cdef int axis
    if a.data != b.data or a.element_type != b.element_type or a.rank != b.rank:
        return False
    for axis in range(a.rank):
        if a.strides[axis] != b.strides[axis]:
            return False
    return True


cdef inline int endangered_source(int opcode, const Operand* operands) noexcept:
    """The slot of a source that might be overwritten before it is read, or 0. None is empty."""
    cdef bint elementwise = opcode != OP_CONTRACT and opcode != OP_REDUCE and table_slot(opcode) < 0
    cdef Span written = span_of(operands), read
    cdef int slot
    for slot in range(1, operand_counts[opcode]):
        read = span_of(&operands[slot])
        if read.start < written.end and written.start < read.end:
            if not (elementwise and _same_view(operands, &operands[slot])):
                return slot
    return 0


cdef int take_snapshot(Operand* source, Scratch* scratch) except -1:
    """Point a source at a copy of its elements, or of its span if that is smaller."""
    cdef Span span = span_of(source)
    cdef int64_t width = element_bytes(source.element_type), size = 1
    cdef Operand original = source[0], dense = source[0]
    cdef int axis
    for axis in reversed(range(source.rank)):
        if source.strides[axis]:
            dense.strides[axis] = size
            size *= source.extents[axis]
        else:
            dense.extents[axis] = original.extents[axis] = 1
    cdef char* copy = reserve(scratch, min(size * width, span.end - span.start))
    if size * width < span.end - span.start:
        source.data = dense.data = copy
        copy_operand(&dense, &original)
        memmove(source.strides, dense.strides, sizeof(source.strides))
    else:
        memmove(copy, span.start, span.end - span.start)
        source.data = copy + (source.data - span.start)
    return 0
