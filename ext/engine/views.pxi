# From an instruction's operands to checked places in a node's memory.

cdef int64_t ELEMENT_SIZES[ELEMENT_TYPE_COUNT]
ELEMENT_SIZES[:] = [np.dtype(name).itemsize for name in ELEMENT_TYPES]


# The bytes of a segment that a view spans.
cdef struct Span:
    int64_t segment
    int64_t start
    int64_t end
    int64_t elements
    bint dense


cdef inline int64_t value_of(const Node* node, int position) noexcept:
    cdef int64_t word = node.instruction.operands[position][0]
    return node.registers[word] if node.instruction.modes[position] == MODE_REGISTER else word


cdef inline const char* resolve(
    const Node* node, int position, Operand* operand, Span* span
) noexcept:
    """Locate a view. Returns NULL, or why it is not wholly within its segment."""
    cdef const int64_t* words = node.instruction.operands[position]
    cdef ViewHeader view = view_header(words[0])
    cdef const Segment* segment = &node.segments[view.segment]
    cdef int64_t size = ELEMENT_SIZES[view.element_type], extent, stride
    cdef wide offset = words[1], below = 0, above = 0, elements = 1
    cdef bint empty = False, no_elements = False
    cdef int axis

    words += 2
    for _ in range(view.index_count):
        offset += <wide>node.registers[words[0]] * words[1]
        words += 2
    span.dense = True
    for axis in range(view.rank - 1, -1, -1):
        extent, stride = words[2 * axis], words[2 * axis + 1]
        if view.register_extents >> axis & 1:
            extent = node.registers[extent]
        span.dense &= stride == elements or extent == 1
        elements *= max(extent, 1)
        if extent < 0 or elements > MAX_ELEMENTS:
            return "has a negative or enormous extent in"
        # An axis of stride 0 reaches one element even with extent 0, as an empty sum's result does.
        empty |= extent == 0 and stride != 0
        no_elements |= extent == 0
        if stride < 0:
            below += <wide>(extent - 1) * stride
        else:
            above += <wide>(extent - 1) * stride
        operand.extents[axis], operand.strides[axis] = extent, stride

    if empty:
        offset, below, above = 0, 0, -1
    elif offset + below < 0 or (offset + above + 1) * size > segment.size:
        return "reaches outside"
    operand.element_type, operand.rank = view.element_type, view.rank
    operand.data = segment.data + <int64_t>offset * size
    span.segment, span.elements = view.segment, 0 if no_elements else <int64_t>elements
    span.start, span.end = <int64_t>(offset + below) * size, <int64_t>(offset + above + 1) * size
    return NULL


cdef inline int transfer(Operand* view, const Span* span, char* payload, bint inwards) except -1:
    """Copy between a view and a message's payload."""
    cdef size_t size = span.elements * ELEMENT_SIZES[view.element_type]
    if span.dense or size == 0:
        memcpy(view.data if inwards else payload, payload if inwards else view.data, size)
        return 0
    cdef Operand packed = view[0]
    cdef int64_t stride = 1
    cdef int axis
    packed.data = payload
    for axis in range(view.rank - 1, -1, -1):
        packed.strides[axis] = stride
        stride *= view.extents[axis]
    return copy_elements(view, &packed) if inwards else copy_elements(&packed, view)


cdef inline int64_t read_integer(const Operand* element) noexcept:
    if element.element_type == INT8:
        return (<int8_t*>element.data)[0]
    if element.element_type == INT16:
        return (<int16_t*>element.data)[0]
    if element.element_type == INT32:
        return (<int32_t*>element.data)[0]
    return (<int64_t*>element.data)[0]


cdef inline bint write_integer(const Operand* element, int64_t value) noexcept:
    """Returns whether the value fitted."""
    if element.element_type == INT8:
        (<int8_t*>element.data)[0] = <int8_t>value
    elif element.element_type == INT16:
        (<int16_t*>element.data)[0] = <int16_t>value
    elif element.element_type == INT32:
        (<int32_t*>element.data)[0] = <int32_t>value
    else:
        (<int64_t*>element.data)[0] = value
    return read_integer(element) == value
