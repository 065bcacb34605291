# Which weights an analog coprocessor has in place. Writes to memory decide, not values, so that a
# timing-only run knows as much as a full one.

@cython.final
cdef class Crossbars:
    cdef dict views  # For each segment of each node, its views that have been written to crossbars.

    def __cinit__(self):
        self.views = {}

    cdef bint hold(self, Node* node, const Operand* weights) except -1:
        """Whether the instruction is a product with its weights in place, as they are after it."""
        if node.instruction.opcode != OP_CONTRACT or node.instruction.modes[2] != MODE_VIEW:
            return False
        cdef Segment* segment = &node.segments[view_of(node, 2).segment]
        cdef set held = self.views.setdefault(<size_t>segment, set())
        if segment.changed:
            held.clear()
        segment.changed = view_of(node, 0).segment == view_of(node, 2).segment
        cdef list axes = [
            (weights.extents[axis], weights.strides[axis])
            for axis in range(weights.rank)
            if weights.strides[axis] and weights.extents[axis] != 1
        ]
        cdef tuple view = (<size_t>weights.data, weights.element_type, *axes)
        if view in held:
            return True
        held.add(view)
        return False
