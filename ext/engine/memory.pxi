# The memory of machine-code nodes: loading it, claiming it on first use, and guarding it.

@cython.final
cdef class Memory:
    cdef Arena arena
    cdef Nodes nodes
    cdef Decoder decoder
    cdef list borrowed  # The arrays that nodes point into.
    cdef dict segments_of_code  # For naming a segment in a trap.
    cdef dict registers_of_code  # How many there are, for the debugger.
    cdef const int64_t[::1] sample_bytes
    cdef int64_t[::1] collected_ps
    cdef int64_t scalars[MAX_OPERANDS]
    cdef bint timing_only

    def __cinit__(self, Engine engine, settings, bint timing_only):
        self.arena, self.nodes, self.timing_only = engine.arena, engine.nodes, timing_only
        self.decoder = Decoder(engine.arena, settings)
        self.borrowed, self.segments_of_code, self.registers_of_code = [], {}, {}

    @property
    def has_products(self):
        return self.decoder.has_products

    def load(self, section, const int64_t[::1] members, accounts, blocks, special_registers):
        """Give a section to those of its nodes that are on this rank.

        `blocks` has, for each segment, no bytes, the bytes for all members, or the bytes for each.
        `special_registers` has a row of first values for each member.
        """
        cdef const int64_t[:, ::1] specials = special_registers
        cdef Py_ssize_t segment_count = len(section.segments), code_bytes = section.code.nbytes
        cdef const Instruction* code = self.decoder.decode(
            section.code, accounts, segment_count, members[0] != HOST
        )
        cdef Node* node
        self.borrowed += [section.code, blocks]
        self.segments_of_code[<size_t>code] = section.segments
        self.registers_of_code[<size_t>code] = self.decoder.register_count
        for member in range(members.shape[0]):
            node = &self.nodes.table[members[member]]
            node.code = node.instruction = code
            node.registers = <int64_t*>self.arena.allocate(8 * self.decoder.register_count)
            node.segments = <Segment*>self.arena.allocate(segment_count * sizeof(Segment))
            node.held_bytes = code_bytes
            memcpy(node.registers, &specials[member, 0], 8 * SPECIAL_REGISTER_COUNT)
        for number, segment in enumerate(section.segments):
            self.load_segment(members, number, segment.size_bytes, segment.writable, blocks[number])
        for member in range(members.shape[0]):
            node = &self.nodes.table[members[member]]
            size, node.held_bytes = node.held_bytes, 0
            if not self.nodes.has_room(node, size, 0):
                self.nodes.exhaust(node, size, 0, "loading the program")
            node.held_bytes = size

    cdef int load_segment(
        self, const int64_t[::1] members, Py_ssize_t number, size, bint writable, list blocks
    ) except -1:
        cdef Segment segment = Segment(NULL, min(size, END_OF_TIME), writable, False, False)
        cdef const unsigned char[::1] block
        cdef Node* node
        for member in range(members.shape[0]):
            node = &self.nodes.table[members[member]]
            if member < len(blocks):
                block = blocks[member]
                segment.size = block.shape[0]
                segment.data = <char*>&block[0] if segment.size else <char*>self.scalars
            node.segments[number] = segment
            if not blocks:
                node.unused_segments += 1
                continue
            node.held_bytes += segment.size
            if writable and node.id != HOST:  # The host works in the caller's own arrays.
                self.arena.commit(segment.size)
                node.segments[number].data = <char*>memcpy(
                    self.arena.allocate(segment.size), segment.data, segment.size
                )
        return 0

    def watch_ports(self, inputs, sample_bytes, collected_ps):
        """Mark the host's input segments, and record when each sample's outputs are complete.

        `sample_bytes` has the size of one sample for each of the host's segments, or 0.
        """
        self.sample_bytes, self.collected_ps = sample_bytes, collected_ps
        for number in inputs:
            self.nodes.table[HOST].segments[<Py_ssize_t>number].computed = True

    cdef void note_collected(self, int64_t segment, const Span* span, int64_t now) noexcept:
        cdef int64_t size = self.sample_bytes[segment]
        if size and span.size:
            for sample in range(span.start // size, (span.end - 1) // size + 1):
                self.collected_ps[sample] = now

    cdef int claim(self, Node* node) except -1:
        """Take memory for the segments that the next instruction is the first to use."""
        cdef Segment* segment
        cdef int64_t number
        for position in range(node.instruction.operand_count):
            if node.instruction.modes[position] != MODE_VIEW:
                continue
            number = view_of(node, position).segment
            segment = &node.segments[number]
            if segment.data != NULL:
                continue
            if not self.nodes.synchronise(node):
                return 0
            if not self.nodes.has_room(node, segment.size, node.clock):
                return self.nodes.exhaust(node, segment.size, node.clock, self.name(node, number))
            if not self.timing_only:
                self.arena.commit(segment.size)
            segment.data = <char*>self.arena.allocate(segment.size)
            node.held_bytes += segment.size
            node.unused_segments -= 1
        return 1

    cdef inline char* locate(self, Node* node, int position, bint writes, Span* span) except? NULL:
        """The first element of a view. If the view is out of bounds, the node traps."""
        cdef const View* view = view_of(node, position)
        cdef const Segment* segment = &node.segments[view.segment]
        span[0] = view.span if view.fixed else span_of(view, node.registers)
        if span.start >= 0 and span.end <= segment.size and segment.writable >= writes:
            return segment.data + span.origin
        self.bad_address(node, position, segment.writable < writes)
        return NULL

    cdef int locate_all(self, Node* node, Operand* operands) except -1:
        """The operands of a coprocessor instruction, which writes the first."""
        cdef Span span
        cdef char* origin
        cdef int mode, position
        for position in range(node.instruction.operand_count):
            mode = node.instruction.modes[position]
            if mode == MODE_VIEW:
                origin = self.locate(node, position, position == 0, &span)
                if origin == NULL:
                    return 0
                describe(view_of(node, position), node.registers, origin, &operands[position])
                continue
            self.scalars[position] = value_of(node, position)  # A real is in its low, first bytes.
            operands[position].data, operands[position].rank = <char*>&self.scalars[position], 0
            operands[position].element_type = FLOAT32 if mode == MODE_REAL else INT64
        mark_computed(&node.segments[view_of(node, 0).segment])
        return 1

    cdef int bad_address(self, Node* node, int position, bint read_only) except -1:
        cdef int64_t number = view_of(node, position).segment
        fault = "writes to the read-only" if read_only else "reaches outside"
        return self.nodes.fail(
            node,
            node.clock,
            f"bad address: operand {position + 1} {fault} {self.name(node, number)} "
            f"({node.segments[number].size:,} bytes)",
        )

    cdef str name(self, const Node* node, int64_t number):
        return f"tensor {self.segments_of_code[<size_t>node.code][number].name!r}"
