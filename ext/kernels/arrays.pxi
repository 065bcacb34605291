# Instructions on NumPy arrays and plain numbers, for nodes written in Python, and the reverse.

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


cdef int describe_array(Operand* operand, array, bint written) except -1:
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


cdef object as_array(const Operand* operand):
    if size_of(operand) == 0:
        return np.empty(0)
    cdef Span span = span_of(operand)
    cdef int64_t width = element_bytes(operand.element_type)
    cdef int axis
    return ndarray(
        [operand.extents[axis] for axis in range(operand.rank)],
        ELEMENT_TYPES[operand.element_type],
        PyMemoryView_FromMemory(span.start, span.end - span.start, PyBUF_WRITE),
        operand.data - span.start,
        [
            operand.strides[axis] * width if operand.extents[axis] > 1 else 0
            for axis in range(operand.rank)
        ],
    )


cdef int _describe_number(Operand* operand, Number* number, value) except -1:
    operand.data, operand.rank = <char*>number, 0
    if isinstance(value, float):
        operand.element_type, number.real = FLOAT32, value
    elif -INT64_MAX - 1 <= value <= INT64_MAX:
        operand.element_type, number.integer = INT64, value
    else:
        raise ValueError(f"{value} does not fit 64 bits")
    return 0


cdef int describe_all(Operand* described, Number* numbers, int opcode, tuple given) except -1:
    cdef int slot
    if len(given) != operand_counts[opcode]:
        raise ValueError(f"the instruction takes {operand_counts[opcode]} operands")
    for slot in range(operand_counts[opcode]):
        if slot and isinstance(given[slot], (int, float)):
            _describe_number(&described[slot], &numbers[slot], given[slot])
        else:
            describe_array(&described[slot], given[slot], slot == 0)
    return 0


cdef object fingerprint(weights):
    """What tells one array of weights from another, whatever it is repeated along."""
    weights = np.asarray(weights)
    own = weights[tuple([slice(None if stride else 1) for stride in weights.strides])].squeeze()
    return own.shape, own.dtype, hash(own.tobytes())
