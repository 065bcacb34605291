# What an instruction demands of its operands' shapes and types, and the task that they make.

cdef int operand_counts[256]
cdef int function_counts[256]  # 0 for any opcode that is not the coprocessor's.
cdef int64_t processor_cycles[256]
cdef const char* NOT_AN_INSTRUCTION = "the coprocessor has no such instruction"


cdef _read_table():
    for row in TABLE:
        if row.on_coprocessor:
            operand_counts[row.opcode] = len(row.operands)
            function_counts[row.opcode] = len(spellings(row))
        elif isinstance(row.cost, int):
            processor_cycles[row.opcode] = row.cost


_read_table()


cdef inline bint is_instruction(int opcode, int function) noexcept:
    return 0 <= opcode < 256 and 0 <= function < function_counts[opcode]


cdef inline const char* _check_shapes(const Operand* operands, int count) noexcept:
    cdef const Operand* shape = shape_of(operands, count)
    cdef int slot, axis
    for slot in range(count):
        if operands[slot].rank and operands[slot].rank != shape.rank:
            return "the operands differ in their number of axes"
        for axis in range(operands[slot].rank):
            if operands[slot].extents[axis] != shape.extents[axis]:
                return "the operands differ in shape"
            if shape.extents[axis] < 0:
                return "an operand has a negative extent"
    return NULL


cdef inline bint _overlaps_itself(const Operand* y) noexcept:
    """Whether some axis fails to step beyond all that the axes of smaller stride reach."""
    cdef int64_t stride, other_stride, reach
    cdef int axis, other
    for axis in range(y.rank):
        if y.strides[axis] and not y.extents[axis]:
            return False
    for axis in range(y.rank):
        stride, reach = llabs(y.strides[axis]), 0
        for other in range(y.rank):
            other_stride = llabs(y.strides[other])
            if other != axis and other_stride <= stride:
                reach += other_stride * (y.extents[other] - 1)
        if y.extents[axis] > 1 and 0 < stride <= reach:
            return True
    return False


cdef inline const char* _check_result(int opcode, const Operand* y, const Operand* shape) noexcept:
    """Each element of a result is written once, so that no value depends on the order of work."""
    cdef int axis
    if opcode != OP_CONTRACT and opcode != OP_REDUCE and size_of(shape):
        for axis in range(shape.rank):
            if shape.extents[axis] > 1 and not stride_of(y, axis):
                return "the result has stride 0 along an axis, so its elements would collide"
    if y.rank > 1 and _overlaps_itself(y):
        return "the axes of the result overlap or interleave in memory"
    return NULL


cdef inline const char* _check_types(int opcode, const Operand* operands) noexcept:
    if opcode == OP_CONVERT and operands[3].element_type == FLOAT32:
        return "the shift must be an integer"
    if opcode == OP_ENUMERATE and operands[1].element_type == FLOAT32:
        return "the first number must be an integer"
    if table_slot(opcode) >= 0 and operands[table_slot(opcode) + 1].element_type == FLOAT32:
        return "the index must have an integer type"
    return NULL


cdef inline const char* check(int opcode, const Operand* operands) noexcept:
    """The fault, if any, of operands among which a table is given by its first row."""
    cdef int count = operand_counts[opcode]
    cdef const char* fault = _check_shapes(operands, count)
    if not fault and opcode != OP_SCATTER:
        fault = _check_result(opcode, operands, shape_of(operands, count))
    return fault if fault else _check_types(opcode, operands)


cdef inline void find_moves(
    int64_t* moves, const Operand* operands, int count, int rank
) noexcept:
    """For each axis, a bit for each operand that moves along it."""
    cdef int slot, axis, bits
    for axis in range(min(rank, <int>MAX_RANK)):
        bits = 0
        for slot in range(count):
            bits |= (stride_of(&operands[slot], axis) != 0) << slot
        moves[axis] = bits


cdef inline void find_cost(
    const Design* design, Task* task, const Operand* operands, Work* work
) noexcept:
    """Complete a task from its checked operands, as far as this design needs, and cost it."""
    cdef int64_t moves[MAX_RANK]
    cdef int count = operand_counts[task.opcode]
    cdef const Operand* shape = shape_of(operands, count)
    task.loop_count, task.moves, task.positions = shape.rank, moves, size_of(shape)
    task.extents = &shape.extents[0]
    if not design.plain:
        find_moves(moves, operands, count, shape.rank)
        _find_sizes(task, operands, count)
    elif task.opcode == OP_CONTRACT:
        find_moves(moves, operands, 3, shape.rank)
    work.cycles, work.positions = cycles_of(design, task), task.positions
    work.macs = task.positions if task.opcode == OP_CONTRACT else 0


cdef void _find_sizes(Task* task, const Operand* operands, int count) noexcept:
    cdef Span span
    cdef int slot
    for slot in range(count):
        span = span_of(&operands[slot])
        task.types[slot] = operands[slot].element_type if operands[slot].rank else NUMBER
        task.spans[slot] = (span.end - span.start) // element_bytes(operands[slot].element_type)
