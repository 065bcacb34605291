# Products on analog crossbars, with their converters and noise. NumPy does the arithmetic.

cdef int run_analog(
    const Design* design, int function, const Operand* operands, uint64_t key, Outcome* outcome
) except -1:
    """For a product with at least one position."""
    cdef int64_t moves[MAX_RANK]
    cdef const Operand* shape = shape_of(operands, 3)
    cdef int axis
    find_moves(moves, operands, 3, shape.rank)
    groups, vectors, terms, neurons = roles = [], [], [], []
    for axis in range(shape.rank):
        roles[role_of(moves[axis])].append(axis)

    x = _matrices(&operands[1], shape, groups, vectors, terms)
    w = _matrices(&operands[2], shape, groups, terms, neurons)
    if function == UPDATE_ADD:
        sums = _matrices(operands, shape, groups, vectors, neurons)
    else:
        sums = np.zeros((*x.shape[:2], w.shape[2]))
    with np.errstate(all="ignore"):
        for first in range(0, w.shape[1], design.rows):
            block = slice(first, first + design.rows)
            inputs = _converted(design, x[:, :, block], 0)
            sums += _converted(design, inputs @ w[:, block], _noise(design, sums, draw(key, first)))

    cdef Operand result = operands[0], source = operands[0]
    cdef const double[:, :, ::1] values = sums
    cdef int64_t stride = 1
    source.data, source.element_type = <char*>&values[0, 0, 0], FLOAT64
    if result.rank:
        for axis in terms:
            result.extents[axis] = source.extents[axis] = 1
        for axis in reversed(groups + vectors + neurons):
            source.strides[axis] = stride
            stride *= source.extents[axis]
    outcome.overflows = copy_operand(&result, &source)
    return 0


cdef object _matrices(
    const Operand* operand, const Operand* shape, list groups, list rows, list columns
):
    """A float64 copy, with these three sets of axes merged. It is taken at 0 along the others."""
    cdef Operand view = operand[0]
    cdef int axis
    view.rank = 0
    for axis in groups + rows + columns:
        view.extents[view.rank] = shape.extents[axis]
        view.strides[view.rank] = stride_of(operand, axis)
        view.rank += 1
    merged = [prod([shape.extents[axis] for axis in each]) for each in (groups, rows, columns)]
    return as_array(&view).astype(np.float64, order="C").reshape(merged)


cdef object _converted(const Design* design, values, noise):
    """Each vector through converters whose full scale is its largest magnitude."""
    cdef int64_t levels = (<int64_t>1 << (design.converter_bits - 1)) - 1
    full_scale = np.abs(values).max(axis=2, keepdims=True)
    shares = values / np.where(full_scale > 0, full_scale, 1) + noise
    return np.rint(shares.clip(-1, 1) * levels) / levels * full_scale


cdef object _noise(const Design* design, sums, uint64_t key):
    """For each sum, as a share of full scale."""
    cdef Operand described
    cdef Outcome unused
    if not design.noise:
        return 0
    normal = np.empty(sums.shape, np.float32)
    describe_array(&described, normal, True)
    run_sequence(OP_RANDOM, DISTRIBUTION_NORMAL, &described, key, &unused)
    return normal * np.float64(design.noise)
