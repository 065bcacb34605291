# Instructions on NumPy arrays and plain numbers, for nodes written in Python.

cdef union Number:
    float real
    int64_t integer


cdef int _element_type(const Py_buffer* view) noexcept:
    """The machine's type for a buffer of native, aligned elements, or -1."""
    cdef int element_type
    if view.format[1] == 0 and view.format[0] == b"f":
        return FLOAT32
    if view.format[1] == 0 and view.format[0] in b"bhilq":
        for element_type in range(INT8, INT64 + 1):
            if element_bytes(element_type) == view.itemsize:
                return element_type
    return -1


cdef bint _has_memory(array) except -1:
    """Whether an empty array is a view of elements that exist."""
    while getattr(array, "base", None) is not None:
        array = array.base
    return memoryview(array).nbytes > 0


cdef int _describe_array(Operand* operand, array, bint written) except -1:
    """The operand is valid for as long as the array lives."""
    cdef Py_buffer view
    cdef int axis
    PyObject_GetBuffer(array, &view, PyBUF_RECORDS_RO)
    try:
        operand.data, operand.rank = <char*>view.buf, view.ndim
        operand.element_type = _element_type(&view)
        if operand.element_type < 0:
            raise ValueError(f"an operand is not an aligned array of {', '.join(ELEMENT_TYPES)}")
        if view.ndim > MAX_RANK:
            raise ValueError(f"an operand has more than {MAX_RANK} axes")
        if written and view.readonly:
            raise ValueError("the result is read-only")
        for axis in range(view.ndim):
            operand.extents[axis] = view.shape[axis]
            operand.strides[axis] = view.strides[axis] // view.itemsize
        # NumPy exports made-up strides for an empty array, which the result of no terms is.
        if written and view.len == 0 and _has_memory(array):
            for axis in range(view.ndim):
                operand.strides[axis] = array.strides[axis] // view.itemsize
    finally:
        PyBuffer_Release(&view)
    return 0


cdef int _describe_number(Operand* operand, Number* number, value) except -1:
    operand.data, operand.rank = <char*>number, 0
    if isinstance(value, float):
        operand.element_type, number.real = FLOAT32, value
    elif -INT64_MAX - 1 <= value <= INT64_MAX:
        operand.element_type, number.integer = INT64, value
    else:
        raise ValueError(f"{value} does not fit 64 bits")
    return 0


def apply(int opcode, int function, operands, int64_t lanes, uint64_t key):
    """Run an instruction, and return its cycles without start-up, its MACs and its overflows.

    Operands are NumPy arrays, shaped as views would be, or numbers. A fault is a `ValueError`.
    """
    cdef tuple given = tuple(operands)
    cdef Operand described[MAX_OPERANDS]
    cdef Number numbers[MAX_OPERANDS]
    cdef Work work
    cdef Outcome outcome
    cdef int slot
    if not is_instruction(opcode, function):
        raise ValueError(NOT_AN_INSTRUCTION.decode())
    if len(given) != operand_counts[opcode]:
        raise ValueError(f"the instruction takes {operand_counts[opcode]} operands")
    if lanes < 1:
        raise ValueError("the coprocessor needs at least one lane")
    for slot in range(operand_counts[opcode]):
        if slot and isinstance(given[slot], (int, float)):
            _describe_number(&described[slot], &numbers[slot], given[slot])
        else:
            _describe_array(&described[slot], given[slot], slot == 0)
    outcome.fault = measure(opcode, function, described, lanes, &work)
    if not outcome.fault:
        execute(opcode, function, described, key, &outcome)
    if outcome.fault:
        raise ValueError(outcome.fault.decode())
    return work.cycles, work.macs, outcome.overflows
