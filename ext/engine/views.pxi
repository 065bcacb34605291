# Views of node memory: which bytes they span, and how the processor reads and writes through them.

# Keeps all address arithmetic within 128 bits, and counts of elements within 64.
cdef extern from *:
    const int64_t MAX_ELEMENTS "(1LL << 48)"

cdef int64_t ELEMENT_SIZES[ELEMENT_TYPE_COUNT]
ELEMENT_SIZES[:] = [np.dtype(name).itemsize for name in ELEMENT_TYPES]


# Places are in bytes from the segment's start. A view that fits no segment has a start below 0.
cdef struct Span:
    int64_t origin  # The first element's.
    int64_t start
    int64_t end
    int64_t size  # Of all the elements, as a message would hold them.
    bint dense


cdef struct View:
    Span span  # Worked out once, if no register has a say in it.
    bint fixed
    uint8_t element_type
    uint8_t rank
    uint8_t index_count
    uint8_t register_extents  # One bit for each axis.
    int64_t segment
    int64_t offset
    const int64_t* indices  # Pairs of register and scale.
    const int64_t* axes  # Pairs of extent and stride.


cdef inline int64_t extent_of(const View* view, int axis, const int64_t* registers) noexcept:
    cdef int64_t word = view.axes[2 * axis]
    return registers[word] if view.register_extents >> axis & 1 else word


cdef Span span_of(const View* view, const int64_t* registers) noexcept:
    cdef int64_t width = ELEMENT_SIZES[view.element_type], elements = 1, extent, stride
    cdef wide origin = view.offset, below = 0, above = 0
    cdef bint dense = True, empty = False, no_elements = False
    cdef int axis, index
    for index in range(view.index_count):
        origin += <wide>registers[view.indices[2 * index]] * view.indices[2 * index + 1]
    for axis in range(view.rank - 1, -1, -1):
        extent, stride = extent_of(view, axis, registers), view.axes[2 * axis + 1]
        if extent < 0 or <wide>elements * extent > MAX_ELEMENTS:
            return Span(0, -1, 0, 0, False)
        dense &= stride == elements or extent == 1
        elements *= max(extent, 1)
        # With stride 0, even an extent of 0 reaches an element: the result of a sum of no terms.
        empty |= extent == 0 and stride != 0
        no_elements |= extent == 0
        if stride < 0:
            below += <wide>(extent - 1) * stride
        else:
            above += <wide>(extent - 1) * stride
    if empty:
        return Span(0, 0, 0, 0, True)
    if origin + below < 0 or origin + above > MAX_ELEMENTS:
        return Span(0, -1, 0, 0, False)
    return Span(
        <int64_t>origin * width,
        <int64_t>(origin + below) * width,
        <int64_t>(origin + above + 1) * width,
        0 if no_elements else elements * width,
        dense or no_elements,
    )


cdef inline void describe(
    const View* view, const int64_t* registers, char* origin, Operand* operand
) noexcept:
    cdef int axis
    operand.data, operand.element_type, operand.rank = origin, view.element_type, view.rank
    for axis in range(view.rank):
        operand.extents[axis] = extent_of(view, axis, registers)
        operand.strides[axis] = view.axes[2 * axis + 1]


cdef int copy_strided(
    const View* view, const int64_t* registers, char* origin, char* payload, bint inwards
) except -1:
    """Copy between a view with gaps and a message's payload."""
    cdef Operand strided, packed
    cdef int64_t stride = 1
    cdef int axis
    describe(view, registers, origin, &strided)
    describe(view, registers, payload, &packed)
    for axis in range(view.rank - 1, -1, -1):
        packed.strides[axis] = stride
        stride *= packed.extents[axis]
    return copy_elements(&strided, &packed) if inwards else copy_elements(&packed, &strided)


cdef inline int64_t read_integer(const char* element, int element_type) noexcept:
    if element_type == INT8:
        return (<int8_t*>element)[0]
    if element_type == INT16:
        return (<int16_t*>element)[0]
    if element_type == INT32:
        return (<int32_t*>element)[0]
    return (<int64_t*>element)[0]


cdef inline bint write_integer(char* element, int element_type, int64_t value) noexcept:
    """Returns whether the value fitted."""
    memcpy(element, &value, ELEMENT_SIZES[element_type])  # Its low bytes come first.
    return read_integer(element, element_type) == value
