# What a recorded run notes as it goes. Without a recording, there is no recorder.
#
# Records go to one log as they come, since a page for each track would crowd the event loop's data
# out of the cache. They are dealt out to their tracks when the run has ended.

# The tracks of a node, and that of a link.
cpdef enum Role:
    # A message is handed to the fabric. Its kind is its purpose, its subject twice its target and
    # its network, counting from the host, and its detail is its size.
    SENDS
    # A message instruction, a coprocessor instruction, a sleep or the halt, by opcode. The time
    # between two records is the processor's other instructions. The detail is a coprocessor's
    # function, or how much of the record's end was spent waiting for its message.
    WORK
    # A synthetic message is delivered, unless its last packet says so.
    ARRIVALS
    # A packet or a flit is on the wire.
    LINK


cdef enum:
    NODE_ROLES = 3
    QUEUED = 1  # The bits of a packet's kind. It had to wait for the one before it.
    DELIVERS = 2


@cython.final
cdef class Recorder:
    cdef Outflow log  # Each entry is a track's number, and then a record.
    cdef int64_t last_end
    cdef Link* links  # Their tracks come first, and then the nodes'.
    cdef int64_t node_origin
    cdef int64_t* paused_ps  # Indexed by node id: its time before booting, waiting and asleep.
    cdef uint8_t* last_kind
    cdef int node_bits
    cdef int64_t message_ps
    cdef readonly bint is_plain  # Otherwise each packet has a number of its own.

    def __cinit__(self, Engine engine, settings, Outflow log, int64_t start_ps):
        cdef int32_t node
        self.log, self.links = log, engine.fabric.links
        self.is_plain = engine.fabric.dispatcher is None
        self.node_origin = engine.fabric.link_count - NODE_ROLES * engine.first
        self.paused_ps = <int64_t*>engine.per_node(sizeof(int64_t))
        for node in engine.members:
            self.paused_ps[node] = start_ps
        self.node_bits = settings.fabric.count.bit_length()
        self.message_ps = engine.requests.message_ps

    cdef inline int note(self, uint32_t track, Record record) except -1:
        cdef uint8_t* entry = self.log.room()
        memcpy(entry, &track, sizeof(track))
        self.last_kind = entry + sizeof(track)
        self.log.cursor = put_record(entry + sizeof(track), self.last_end, record)
        self.last_end = record.end
        return 0

    cdef inline uint32_t track_of(self, int32_t node, int role) noexcept:
        return self.node_origin + NODE_ROLES * node + role

    cdef inline int64_t name(self, int32_t source, int64_t number) noexcept:
        return number << self.node_bits | source - HOST

    cdef int send(self, const Message* message) except -1:
        return self.note(self.track_of(message.source, SENDS), Record(
            message.time,
            message.time,
            self.name(message.source, message.number),
            2 * (message.target - HOST) + message.network,
            message.size,
            message.purpose,
        ))

    cdef int arrival(self, const Message* message, int64_t time) except -1:
        # On plain links this is known a hop ahead, and so in an order that depends on the ranks.
        if self.is_plain and message.source != message.target:
            self.last_kind[0] |= DELIVERS
            return 0
        cdef int64_t name = self.name(message.source, message.number)
        return self.note(self.track_of(message.target, ARRIVALS), Record(time, time, name, 0, 0, 0))

    cdef inline int packet(
        self, const Link* link, int64_t start, int64_t end, int64_t name, int account, bint queued
    ) except -1:
        return self.note(link - self.links, Record(start, end, name, account, 0, queued))

    cdef inline int occupy(
        self, const Link* link, int64_t ready, int64_t wire_ps, uint64_t order, int32_t account
    ) except -1:
        cdef int64_t start = link.free_at - wire_ps
        cdef int64_t name = self.name(source_in(order), number_in(order))
        return self.packet(link, start, link.free_at, name, account, start > ready)

    cdef int dispatched(
        self, const Link* link, int64_t start, int64_t end, const Message* header
    ) except -1:
        cdef int64_t name = self.name(header.source, header.number)
        return self.packet(link, start, end, name, header.account, False)

    cdef int flit(self, Inlet* inlet, int64_t cycle_start) except -1:
        cdef Gate* gate = inlet.outlet.gate
        cdef const Message* header = inlet.worms.first
        if inlet.head_waits:
            inlet.packet, inlet.account = self.name(header.source, header.number), header.account
        # Only a link that is slower than the router's cycle keeps `free_at`.
        cdef int64_t start = max(cycle_start, gate.link.free_at - gate.flit_ps)
        cdef bint queued = start == gate.recorded_until
        gate.recorded_until = start + gate.flit_ps
        return self.packet(
            gate.link, start, gate.recorded_until, inlet.packet, inlet.account, queued
        )

    cdef inline int64_t busy_until(self, const Node* node) noexcept:
        """The end of all that the node has been charged for."""
        return self.paused_ps[node.id] + node.control_ps + node.compute_ps

    cdef inline int work(
        self, const Node* node, int opcode, int64_t time_ps, int64_t message, int64_t detail
    ) except -1:
        cdef int64_t end = self.busy_until(node)
        cdef int32_t account = PLAIN_ACCOUNT if node.code == NULL else node.instruction.account
        cdef uint32_t track = self.track_of(node.id, WORK)
        return self.note(track, Record(end - time_ps, end, message, account, detail, opcode))

    cdef int compute(self, const Node* node, int opcode, int function, int64_t time_ps) except -1:
        return self.work(node, opcode, time_ps, 0, function)

    cdef int sleep(self, const Node* node, int64_t until) except -1:
        """Note that the node has done nothing from its last instruction until a time, if later."""
        cdef int64_t time_ps = until - self.busy_until(node)
        if time_ps <= 0:
            return 0
        self.paused_ps[node.id] += time_ps
        return self.work(node, OP_SLEEP, time_ps, 0, 0)

    cdef int hand_over(self, const Node* node, bint waits, int64_t bytes_ps) except -1:
        """The node has paid for the message that it is about to send."""
        cdef int64_t time_ps = self.message_ps + bytes_ps if node.id != HOST else 0
        cdef int opcode = OP_SEND if waits else OP_POST
        return self.work(node, opcode, time_ps, self.name(node.id, node.awaited), 0)

    cdef int take(self, const Node* node, const Message* message, int64_t now) except -1:
        """The node goes on with a message, or with the acknowledgement of its own."""
        cdef int64_t wait_ps = now - self.busy_until(node)
        cdef int64_t name = self.name(message.source, message.number)
        self.paused_ps[node.id] += wait_ps
        if message.purpose == ACKNOWLEDGEMENT:
            return self.work(node, OP_SEND, wait_ps, name, wait_ps) if wait_ps else 0
        return self.work(node, OP_RECEIVE, self.receiving_ps(node) + wait_ps, name, wait_ps)

    def halt_nodes(self, Engine engine, int64_t end_ps):
        """End the log. If the run has failed, what its nodes wait for lasts beyond its end."""
        cdef Node* node
        cdef int32_t number
        for number in engine.members:
            node = &engine.nodes.table[number]
            if node.state == RECEIVING or node.state == AWAITING_ACKNOWLEDGEMENT:
                self.wait_in_vain(node, end_ps + 1)
            elif node.booted:
                self.sleep(node, end_ps if node.state == RUNNING else node.clock)
                self.work(node, OP_HALT, 0, 0, 0)
        self.log.flush()

    cdef int wait_in_vain(self, const Node* node, int64_t until) except -1:
        cdef int64_t wait_ps = max(until - self.busy_until(node), 0)
        self.paused_ps[node.id] += wait_ps
        if node.state == AWAITING_ACKNOWLEDGEMENT:
            return self.work(node, OP_SEND, wait_ps, 0, wait_ps)
        return self.work(node, OP_RECEIVE, self.receiving_ps(node) + wait_ps, 0, wait_ps)

    cdef inline int64_t receiving_ps(self, const Node* node) noexcept:
        return self.message_ps if node.id != HOST else 0


cdef inline bint is_sending(const Record* work) noexcept:
    return work.kind == OP_SEND or work.kind == OP_POST


cdef inline int32_t source_of(int64_t name, int node_bits) noexcept:
    return (name & (1 << node_bits) - 1) + HOST


cdef inline int32_t target_of(const Record* sent) noexcept:
    return sent.subject // 2 + HOST


cdef inline bint carries_data(const Record* sent) noexcept:
    return sent.kind == DATA or sent.kind == SYNTHETIC
