# What both kinds of node share: their state, their memory's limit, their mailbox and their traps.

cdef enum State:
    HALTED  # Also before booting.
    RUNNING
    RECEIVING
    AWAITING_ACKNOWLEDGEMENT
    TRAPPED


# How far the instruction in hand has come, if it had to wait.
cdef enum Stage:
    FRESH
    PAID
    DEFERRED


cdef struct Segment:
    char* data  # NULL until its first use.
    int64_t size
    bint writable
    uint8_t computed  # A timing-only run does not know its values.
    uint8_t changed  # Since a crossbar last took weights from it.


cdef inline void mark_computed(Segment* segment) noexcept:
    segment.computed = segment.changed = True


cdef struct Node:
    int64_t clock  # The program's own time, which may run ahead between messages.
    const Instruction* instruction  # NULL for a Python node.
    const Instruction* code
    int64_t* registers
    Segment* segments
    Inbox inbox
    int64_t held_bytes  # Code, segments and unread messages.
    int64_t peak_bytes
    int64_t control_ps
    int64_t compute_ps
    int64_t macs
    int64_t draws  # Counts coprocessor instructions, to key their random numbers.
    int64_t awaited  # A tag, or the number of a message to be acknowledged.
    int32_t peer
    int32_t id
    int32_t unused_segments
    State state
    Stage stage
    bint driven_by_simpy
    bint booted


cdef inline int64_t value_of(const Node* node, int position) noexcept:
    cdef int64_t word = node.instruction.operands[position].word
    return node.registers[word] if node.instruction.modes[position] == MODE_REGISTER else word


cdef inline const View* view_of(const Node* node, int position) noexcept:
    return node.instruction.operands[position].view


@cython.final
cdef class Nodes:
    cdef EventQueue queue
    cdef MessagePool pool
    cdef Fabric fabric
    cdef Sorter sorter
    cdef Recorder recorder  # None unless the run is recorded.
    cdef Node* table  # Indexed by node id.
    cdef const int64_t[::1] members
    cdef int32_t count
    cdef int64_t memory_bytes, send_byte_cycles
    cdef Period period
    cdef bint rendezvous
    cdef bint tells_taken  # Whether a sender or the recorder must learn that a message is taken.
    cdef readonly tuple trap  # The earliest (time, node, instruction number, cause), if any.

    def __cinit__(self, Engine engine, settings):
        self.queue, self.pool, self.fabric = engine.queue, engine.pool, engine.fabric
        self.sorter = Sorter(engine.arena)
        self.members, self.count = engine.members, settings.fabric.count
        self.memory_bytes = settings.node.memory_bytes
        self.send_byte_cycles = settings.node.send_byte_cycles
        self.period = period_of(settings.node.cycle_ps)
        self.rendezvous = self.tells_taken = settings.link.channels == "rendezvous"
        cdef int64_t node
        self.table = <Node*>engine.per_node(sizeof(Node))
        for node in self.members:
            self.table[node].id = node

    def counts(self):
        """For each node: whether it booted, its clock, compute, control, MACs and peak memory."""
        table = np.empty((len(self.members), 6), np.int64, order="F")
        cdef int64_t[::1, :] rows = table
        cdef Node* node
        for row in range(len(self.members)):
            node = &self.table[self.members[row]]
            rows[row, 0], rows[row, 1], rows[row, 2] = node.booted, node.clock, node.compute_ps
            rows[row, 3], rows[row, 4], rows[row, 5] = node.control_ps, node.macs, node.peak_bytes
        return table

    def blocked(self):
        """The waiting nodes, as (node, instruction number, peer, tag). A sender has no tag."""
        cdef Node* node
        cdef int64_t number
        waiting = []
        for number in self.members:
            node = &self.table[number]
            if node.state == RECEIVING or node.state == AWAITING_ACKNOWLEDGEMENT:
                tag = node.awaited if node.state == RECEIVING else None
                waiting.append((node.id, node.instruction - node.code, node.peer, tag))
        return waiting

    def running(self, int64_t time):
        """The nodes that are at work at a time, as (node, instruction number)."""
        cdef Node* node
        cdef int64_t number
        busy = []
        for number in self.members:
            node = &self.table[number]
            if node.state == RUNNING or node.state == HALTED and node.clock > time:
                busy.append((node.id, node.instruction - node.code))
        return busy

    cdef inline bint is_due(self, const Node* node) noexcept:
        if likely(self.queue.is_free_at(node.clock)):  # This spares working out the order.
            return True
        return self.queue.is_next(node.clock, order_of(PROGRAMS, node.id, 0, RESUME))

    cdef inline int resume_later(self, const Node* node) except -1:
        self.queue.schedule(node.clock, order_of(PROGRAMS, node.id, 0, RESUME), node.id)
        return 0

    cdef inline int synchronise(self, const Node* node) except -1:
        """Whether the node may act on the world now. If not, it is resumed when it may."""
        return 1 if self.is_due(node) else self.resume_later(node)

    cdef int fail(self, Node* node, int64_t time, str cause) except -1:
        """Halt a node with a trap. Returns 0, as all steps do after which a node cannot go on."""
        node.state = TRAPPED
        self.queue.effort += EFFORT_AT_A_STRETCH
        if self.trap is None or (time, node.id) < self.trap[:2]:
            self.trap = (time, node.id, node.instruction - node.code, cause)
        return 0

    cdef inline bint has_room(self, Node* node, int64_t size, int64_t now) noexcept:
        cdef int64_t needed = node.held_bytes + self.fabric.outgoing_bytes(node.id, now) + size
        node.peak_bytes = max(node.peak_bytes, needed)
        return needed <= self.memory_bytes or node.id == HOST

    cdef inline int64_t hand_over_ps(self, int64_t size) noexcept:
        """How long the processor takes to give a message's bytes to the link."""
        return duration(self.period, size * self.send_byte_cycles)

    cdef inline int may_send(self, Node* node, int64_t size, int64_t now) except -1:
        return self.has_room(node, size, now) or self.exhaust(node, size, now, "a message to send")

    cdef int exhaust(self, Node* node, int64_t size, int64_t now, str purpose) except -1:
        used = node.held_bytes + self.fabric.outgoing_bytes(node.id, now)
        return self.fail(
            node,
            now,
            f"memory exhausted: {purpose} needs {size:,} bytes, and {used:,} of "
            f"{self.memory_bytes:,} are in use (node.memory_kib)",
        )

    cdef inline int check_address(self, Node* node, int64_t peer, int64_t tag, int low) except -1:
        if low <= peer < self.count and 0 <= tag <= MAX_TAG:
            return 1
        return self.misaddress(node, peer, tag)

    cdef int misaddress(self, Node* node, int64_t peer, int64_t tag) except -1:
        return self.fail(node, node.clock, self.address_fault(peer, tag))

    cdef str address_fault(self, peer, tag):
        if not 0 <= tag <= MAX_TAG:
            return f"tag {tag} is not between 0 and {<int>MAX_TAG}"
        return f"there is no node {peer}; the nodes are 0 to {self.count - 1}"

    cdef inline int send(self, Node* node, Message* message, bint waits) except -1:
        """Send at the node's own time. Returns whether it goes on."""
        node.peer, node.awaited = message.target, self.fabric.stations[node.id].messages_sent
        if self.recorder is not None:
            self.recorder.hand_over(node, waits, self.hand_over_ps(message.size))
        self.fabric.send(message, node.clock)
        if waits and self.rendezvous:
            node.state = AWAITING_ACKNOWLEDGEMENT
            return 0
        return 1

    cdef inline int take(self, Node* node, int32_t source, int32_t tag, Message** taken) except -1:
        """Find the first matching message, for the caller to give back, or let the node wait."""
        cdef Message* message = self.sorter.find(&node.inbox, source, tag)
        if message == NULL:
            # A node that is ahead of time may block at once: a delivery cannot turn its clock back.
            node.state, node.peer, node.awaited = RECEIVING, source, tag
            return 0
        if not self.synchronise(node):
            return 0
        self.sorter.remove(&node.inbox, message)
        node.held_bytes -= message.size
        self.acknowledge(message, node.clock)
        taken[0] = message
        return 1

    cdef inline int acknowledge(self, const Message* message, int64_t now) except -1:
        return self.tell_taken(message, now) if self.tells_taken else 0

    cdef int tell_taken(self, const Message* message, int64_t now) except -1:
        if self.recorder is not None:
            self.recorder.take(&self.table[message.target], message, now)
        if not self.rendezvous:
            return 0
        cdef Message* reply = self.pool.compose(
            ACKNOWLEDGEMENT, message.target, message.source, 0, 0
        )
        reply.reference, reply.account = message.number, message.account
        return self.fabric.send(reply, now)

    cdef inline int accept(self, Node* node, Message* message, int64_t now) noexcept:
        """Deliver a message that there is room for."""
        if message.purpose == ACKNOWLEDGEMENT:
            self.pool.give_back(message)
            return 0
        message.time = now
        node.held_bytes += message.size
        join(&node.inbox.recent, message)
        return 0


cdef str name_of(int32_t node):
    return "the host" if node == HOST else f"node {node}"


cdef inline bint awaits(const Node* node, const Message* message) noexcept:
    if message.purpose == ACKNOWLEDGEMENT:
        return node.state == AWAITING_ACKNOWLEDGEMENT and message.reference == node.awaited
    return node.state == RECEIVING and matches(message, node.peer, node.awaited)
