# Moving elements between layouts and types. All rounding and saturation of stores is here.

ctypedef fused target_t:
    float
    double
    int8_t
    int16_t
    int32_t
    int64_t

ctypedef fused source_t:
    float
    double
    int8_t
    int16_t
    int32_t
    int64_t


cdef inline int64_t highest_integer(int64_t size_bytes) noexcept:
    return INT64_MAX >> (64 - 8 * size_bytes)


cdef inline bint put(target_t* target, source_t value) noexcept:
    """Write one element, rounded to nearest even and saturated. Tells whether it overflowed."""
    cdef target_t highest = <target_t>highest_integer(sizeof(target_t))
    cdef source_t lowest = <source_t>(-highest_integer(sizeof(target_t)) - 1)
    cdef bint fits
    if target_t is float or target_t is double:
        target[0] = <target_t>value
        return False
    elif source_t is float or source_t is double:
        value = rintf(value) if sizeof(source_t) == sizeof(float) else <source_t>rint(value)
        # A power of two is exact as a real, which the highest integer may not be.
        fits = (value >= lowest) & (value < -lowest)
        target[0] = highest if value >= -lowest else <target_t>(
            value if fits else lowest if value < lowest else <source_t>0
        )
        return not fits
    else:
        if sizeof(source_t) <= sizeof(target_t):
            target[0] = <target_t>value
            return False
        target[0] = <target_t>(lowest if value < lowest else ~lowest if value > ~lowest else value)
        return (value < lowest) | (value > ~lowest)


cdef inline int64_t _move_row(
    target_t* target, int64_t target_step, const source_t* source, int64_t step, int64_t length
) noexcept:
    cdef int64_t overflows = 0, i
    for i in range(length):
        overflows += put(&target[i * target_step], <source_t>source[i * step])
    return overflows


cdef inline uint32_t _put_small(target_t* target, source_t value) noexcept:
    """As `put`, in steps that vectorise well. Gives 0, unless the value was too large for it."""
    cdef int32_t whole
    cdef uint32_t limit = 1 << min(8 * <int>sizeof(target_t) - 1, FLT_MANT_DIG - 2)
    if source_t is float:
        whole = small_integer_of_float(value)
    else:
        whole = <int32_t>value
    target[0] = <target_t>whole
    return (<uint32_t>whole + limit) & -(2 * limit)


cdef inline uint64_t _put_small_wide(target_t* target, source_t value) noexcept:
    """The same from 64 bits."""
    cdef int64_t whole
    cdef uint64_t limit = <uint64_t>1 << (DBL_MANT_DIG - 2)
    if source_t is double:
        whole = small_integer_of_double(value)
    else:
        whole = <int64_t>value
    if target_t is float or target_t is double:
        target[0] = <target_t>double_of_small_integer(whole)
    else:
        target[0] = <target_t>whole
        limit = min(limit, <uint64_t>highest_integer(sizeof(target_t)) + 1)
    return (<uint64_t>whole + limit) & -(2 * limit)


cdef inline bint _move_small(target_t* target, const source_t* source, int64_t length) noexcept:
    """Few values overflow, so it pays to convert as if none did. Tells whether that was enough."""
    cdef bint to_reals = target_t is float or target_t is double
    cdef bint from_reals = source_t is float or source_t is double
    cdef bint may_overflow = not to_reals and (from_reals or sizeof(source_t) > sizeof(target_t))
    cdef uint64_t wide_excess = 0
    cdef uint32_t excess = 0
    cdef int64_t i
    if sizeof(source_t) == sizeof(int64_t) and (may_overflow or to_reals != from_reals):
        for i in range(length):
            wide_excess |= _put_small_wide(&target[i], <source_t>source[i])
        return not wide_excess
    if may_overflow:
        for i in range(length):
            excess |= _put_small(&target[i], <source_t>source[i])
        return not excess
    return False


cdef inline void _move_four(float* target, const source_t* source) noexcept:
    cdef float values[4]
    _move_row(&values[0], 1, source, 1, 4)
    memmove(target, values, sizeof(values))


cdef inline void _move_short_row(float* target, const source_t* source, int64_t length) noexcept:
    """4 to 16 elements, as in small images, in vectors that overlap instead of leaving a rest."""
    cdef int64_t last = length - 4
    _move_four(target, source)
    if length > 8:
        _move_four(target + 4, source + 4)
        _move_four(target + last - 4, source + last - 4)
    _move_four(target + last, source + last)


cdef inline int64_t _move_plane(
    target_t* target, const Patch* to, const source_t* source, const Patch* of
) noexcept:
    """Move the first two axes. Steps are spelt out where that lets the loop be vectorised."""
    cdef bint turned = to.extents[0] < 4 and to.extents[1] > to.extents[0]  # Avoids tiny rows.
    cdef int64_t length = to.extents[turned], rows = to.extents[not turned]
    cdef int64_t target_step = to.strides[turned], target_pitch = to.strides[not turned]
    cdef int64_t step = of.strides[turned], pitch = of.strides[not turned]
    cdef int64_t overflows = 0, row, i
    cdef target_t repeated
    if target_t is float and target_step == 1 and step == 1 and 4 <= length <= 16:
        for row in range(rows):
            _move_short_row(<float*>target + row * target_pitch, source + row * pitch, length)
    elif target_step == 1 and step == 1:
        for row in range(rows):
            if not _move_small(target, source, length):
                overflows += _move_row(target, 1, source, 1, length)
            target += target_pitch
            source += pitch
    elif target_step == 1 and step == 0:
        for row in range(rows):
            overflows += length * put(&repeated, <source_t>source[row * pitch])
            for i in range(length):
                target[row * target_pitch + i] = repeated
    elif source_t is float and target_step == 1 and step == 2:
        for row in range(rows):
            overflows += _move_row(target + row * target_pitch, 1, source + row * pitch, 2, length)
    else:
        for row in range(rows):
            overflows += _move_row(
                target + row * target_pitch, target_step, source + row * pitch, step, length
            )
    return overflows


cdef vectorised _move(
    target_t* target, const Patch* to, const source_t* source, const Patch* of, int64_t* overflows
) noexcept:
    cdef int64_t counters[MAX_RANK]
    cdef int axis
    memset(counters, 0, sizeof(counters))
    while True:
        overflows[0] += _move_plane(target, to, source, of)
        for axis in range(2, to.rank):
            if counters[axis] + 1 < to.extents[axis]:
                counters[axis] += 1
                target += to.strides[axis]
                source += of.strides[axis]
                break
            target -= counters[axis] * to.strides[axis]
            source -= counters[axis] * of.strides[axis]
            counters[axis] = 0
        else:
            break


cdef inline int64_t _move_to(target_t* target, const Patch* to, const Patch* of) noexcept:
    cdef int64_t overflows = 0
    if of.element_type == FLOAT32:
        _move(target, to, <const float*>of.data, of, &overflows)
    elif of.element_type == FLOAT64:
        _move(target, to, <const double*>of.data, of, &overflows)
    elif of.element_type == INT8:
        _move(target, to, <const int8_t*>of.data, of, &overflows)
    elif of.element_type == INT16:
        _move(target, to, <const int16_t*>of.data, of, &overflows)
    elif of.element_type == INT32:
        _move(target, to, <const int32_t*>of.data, of, &overflows)
    else:
        _move(target, to, <const int64_t*>of.data, of, &overflows)
    return overflows


cdef int64_t transfer(const Patch* to, const Patch* of) noexcept:
    """Copy with the target's extents and each patch's own strides. Returns the overflows."""
    if is_array_of(to, of.element_type) and of.strides[0] == 1:
        memmove(to.data, of.data, to.size * element_bytes(to.element_type))
        return 0
    if to.element_type == FLOAT32:
        return _move_to(<float*>to.data, to, of)
    if to.element_type == FLOAT64:
        return _move_to(<double*>to.data, to, of)
    if to.element_type == INT8:
        return _move_to(<int8_t*>to.data, to, of)
    if to.element_type == INT16:
        return _move_to(<int16_t*>to.data, to, of)
    if to.element_type == INT32:
        return _move_to(<int32_t*>to.data, to, of)
    return _move_to(<int64_t*>to.data, to, of)


cdef inline void _lay_out(
    Patch* dense, const void* buffer, int element_type, const Patch* shape
) noexcept:
    cdef int axis
    start_patch(dense, buffer, element_type)
    dense.rank = shape.rank
    for axis in range(shape.rank):
        dense.extents[axis], dense.strides[axis] = shape.extents[axis], dense.size
        dense.size *= shape.extents[axis]


cdef inline void load(void* buffer, int element_type, const Patch* patch) noexcept:
    cdef Patch dense
    _lay_out(&dense, buffer, element_type, patch)
    transfer(&dense, patch)


cdef inline int64_t store(const Patch* patch, const void* buffer, int element_type) noexcept:
    """Returns the overflows."""
    cdef Patch dense
    _lay_out(&dense, buffer, element_type, patch)
    return transfer(patch, &dense)


cdef inline const void* fetch(void* buffer, int element_type, const Patch* patch) noexcept:
    """The patch as an array of a type: where it lies if it is one already, else in the buffer."""
    if is_array_of(patch, element_type):
        return patch.data
    load(buffer, element_type, patch)
    return buffer


cdef int64_t copy_operand(const Operand* target, const Operand* source) noexcept:
    """Returns the overflows."""
    cdef Operand operands[2]
    operands[0], operands[1] = target[0], source[0]
    cdef Nest nest
    cdef Patch patches[2]
    cdef int slot, axis
    nest_over(&nest, operands, 2)
    if nest.size == 0:
        return 0
    follow_memory(&nest, 0)
    for slot in range(2):
        start_patch(&patches[slot], operands[slot].data, operands[slot].element_type)
        patches[slot].rank, patches[slot].size = nest.rank, nest.size
        for axis in range(nest.rank):
            patches[slot].extents[axis] = nest.axes[axis].extent
            patches[slot].strides[axis] = nest.axes[axis].strides[slot]
    return transfer(&patches[0], &patches[1])
