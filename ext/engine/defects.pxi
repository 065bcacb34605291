# Faults of coprocessors and memory. They change values, and leave every cost as it is.
# `simulation/defects.py` says what they are.


@cython.final
cdef class Defects:
    """`coprocessors` has the faulty ones by node. `flips` has, by node, a list of (time, segment,
    numbers of bits), earliest first. It joins an engine whose nodes are loaded.
    """

    cdef Memory memory
    cdef Unit unit
    cdef dict coprocessors, flips
    cdef int64_t first_flip_ps
    cdef bytes cause  # Of the last trap.

    def __cinit__(self, Engine engine, dict coprocessors, dict flips):
        self.memory, self.unit = engine.memory, engine.interpreter.unit
        self.coprocessors, self.flips, self.first_flip_ps = coprocessors, flips, END_OF_TIME
        for node, pending in flips.items():
            self.first_flip_ps = min(pending[0][0], self.first_flip_ps)
            for number in {flip[1] for flip in pending}:
                self.unshare(&engine.nodes.table[<int32_t>node].segments[<int64_t>number])
        engine.interpreter.defects = self

    cdef int unshare(self, Segment* segment) except -1:
        """A read-only block is held once for all nodes, but only one is to see the flip."""
        if segment.data != NULL and not segment.writable:
            self.memory.arena.commit(segment.size)
            segment.data = <char*>memcpy(
                self.memory.arena.allocate(segment.size), segment.data, segment.size
            )
        return 0

    cdef int flip_due(self, Node* node) except -1:
        """Before an instruction. A tensor's flips wait for its first use, when it takes memory."""
        cdef list pending = self.flips.get(node.id)
        cdef Py_ssize_t place = 0
        cdef const int64_t[::1] bits
        cdef char* data
        if not pending or pending[0][0] > node.clock:
            return 1
        if node.unused_segments and node.instruction.has_views and not self.memory.claim(node):
            return 0
        while place < len(pending) and pending[place][0] <= node.clock:
            data = node.segments[<int64_t>pending[place][1]].data
            if data == NULL:
                place += 1
                continue
            bits = pending.pop(place)[2]
            for number in range(bits.shape[0]):
                data[bits[number] >> 3] ^= 1 << (bits[number] & 7)
        return 1

    cdef int execute(
        self, const Node* node, const Operand* operands, uint64_t key, Outcome* outcome
    ) except -1:
        cdef int opcode = node.instruction.opcode, function = node.instruction.function
        cdef Py_ssize_t number = node.instruction - node.code
        faulty = self.coprocessors.get(node.id)
        if faulty is None or not faulty.affects(number, opcode, function, node.clock):
            return self.unit.execute(opcode, function, operands, key, outcome)
        arrays = [as_array(&operands[slot]) for slot in range(node.instruction.operand_count)]
        if not arrays[0].size:  # At most sums of no terms, which are 0 anyway.
            return self.unit.execute(opcode, function, operands, key, outcome)
        try:
            outcome.overflows = faulty.execute(number, opcode, function, arrays, key, node.clock)
        except ArithmeticError as error:
            self.cause = str(error).encode()
            outcome.fault = self.cause
        return 0
