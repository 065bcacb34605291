# What the debugger and the progress bar read of a machine that has stopped. All of it is copied.

STATES = {
    HALTED: "halted",
    RUNNING: "running",
    RECEIVING: "receiving",
    AWAITING_ACKNOWLEDGEMENT: "sending",
    TRAPPED: "trapped",
}


@cython.final
cdef class Probe:
    """Needs an engine that is `in_order`, on a single rank.

    A message is (source, target, tag, time, size, element type, stored bytes), and an
    acknowledgement has no tag.
    """

    cdef Engine engine

    def __cinit__(self, Engine engine):
        self.engine = engine

    def state(self, int32_t number):
        """A node's state and clock, and the peer and tag that it may be waiting for."""
        cdef const Node* node = &self.engine.nodes.table[number]
        return STATES[node.state], node.clock, node.peer, node.awaited

    def registers(self, int32_t number):
        cdef const Node* node = &self.engine.nodes.table[number]
        cdef Py_ssize_t count = self.engine.memory.registers_of_code[<size_t>node.code]
        return [node.registers[position] for position in range(count)]

    def loops(self, int32_t number):
        """Those that a node is in, from the innermost: (last instruction, turns done, turns).

        The turns are 0 unless a counter alone ends the loop. Any engine can tell this.
        """
        cdef const Node* node = &self.engine.nodes.table[number]
        cdef const Instruction* last = node.instruction
        cdef int64_t done, turns
        found = []
        while node.code != NULL and node.state != HALTED and last.opcode != OP_ILLEGAL:
            if 0 <= jump_target(last) <= node.instruction - node.code:
                done = turns = 0
                if last.opcode == OP_LOOP and not has_exit(node.code, last - node.code):
                    done, turns = node.registers[last.operands[0].word], last.operands[1].word
                    if last.modes[1] == MODE_REGISTER:
                        turns = node.registers[turns]
                found.append((last - node.code, done, turns))
            last += 1
        return found

    def segment(self, int32_t node, Py_ssize_t number):
        """Its size, and whether a timing-only run lacks its values."""
        cdef const Segment* segment = &self.engine.nodes.table[node].segments[number]
        return segment.size, bool(segment.computed)

    def contents(self, int32_t node, Py_ssize_t number):
        """A segment's bytes, or `None` before its first use."""
        cdef const Segment* segment = &self.engine.nodes.table[node].segments[number]
        if segment.data == NULL:
            return None
        return PyByteArray_FromStringAndSize(segment.data, segment.size)

    def inbox(self, int32_t node):
        cdef const Inbox* inbox = &self.engine.nodes.table[node].inbox
        cdef const Shelf* shelf
        found = copy_row(&inbox.recent)
        for slot in range(inbox.slot_count):
            shelf = inbox.slots[slot]
            while shelf != NULL:
                if shelf.key == shelf_key(ANY, shelf.row.first.tag):
                    found += copy_row(&shelf.row)
                shelf = shelf.next
        return [message for _, _, message in sorted(found)]

    def in_flight(self):
        """The messages that programs have sent, and that are not yet delivered."""
        cdef Fabric fabric = self.engine.fabric
        cdef const Heap* heap = &self.engine.queue.current
        cdef const Event* event
        cdef const Flow* flow
        cdef EventKind kind
        found = []
        for number in range(heap.count):
            event = &heap.events[number]
            kind = kind_of(event)
            if kind == DELIVER or kind == ANNOUNCE or kind == FORWARD and event.message != NULL:
                found.append(copy_message(event.message))
        # The dispatcher's ports hold only headers, whose messages have gone ahead.
        for link in range(fabric.link_count if fabric.dispatcher is None else 0):
            found += copy_messages(fabric.ports[link].first)
        for slot in range(self.engine.reassembly.mask + 1):
            flow = self.engine.reassembly.slots[slot]
            while flow != NULL:
                found += copy_messages(flow.first)
                flow = flow.next
        return found


cdef inline int64_t jump_target(const Instruction* instruction) noexcept:
    cdef int opcode = instruction.opcode
    if opcode == OP_JUMP or opcode == OP_BRANCH or opcode == OP_LOOP:
        return instruction.operands[instruction.operand_count - 1].word
    return -1


cdef bint has_exit(const Instruction* code, int64_t last) noexcept:
    """Whether anything jumps past the end of the loop that an instruction closes."""
    cdef int64_t number
    for number in range(jump_target(&code[last]), last):
        if jump_target(&code[number]) > last:
            return True
    return False


cdef tuple copy_message(Message* message):
    tag = message.tag if message.purpose == DATA else None
    return (
        message.source, message.target, tag, message.time, message.size, message.element_type,
        contents(message)[:message.stored],
    )


cdef list copy_messages(Message* message):
    found = []
    while message != NULL:
        found.append(copy_message(message))
        message = message.next
    return found


cdef list copy_row(const Row* row):
    """Each message comes after the time and order of its delivery."""
    cdef Message* message = row.first
    found = []
    while message != NULL:
        found.append((message.time, delivery_order(message), copy_message(message)))
        message = message.later
    return found
