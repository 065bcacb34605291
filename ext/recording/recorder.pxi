# What a recorded run notes as it goes. Without a recording, there is no recorder.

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
    cdef Pages pages
    cdef Link* links
    cdef Track* link_tracks
    cdef Track* node_tracks[NODE_ROLES]  # Each is indexed by node id.
    cdef int64_t* paused_ps  # Indexed by node id: its time before booting, waiting and asleep.
    cdef uint8_t* last_packet_kind
    cdef int node_bits
    cdef int64_t message_ps
    cdef readonly bint is_plain  # Otherwise each packet has a number of its own.

    def __cinit__(self, Engine engine, settings, Outflow tape, int64_t start_ps):
        cdef Fabric fabric = engine.fabric
        cdef int32_t node
        self.pages = Pages(tape, fabric.row_count + 2 * len(engine.members))
        self.links, self.is_plain = fabric.links, fabric.dispatcher is None
        self.link_tracks = <Track*>engine.arena.allocate(fabric.link_count * sizeof(Track))
        for role in range(NODE_ROLES):
            self.node_tracks[role] = <Track*>engine.per_node(sizeof(Track))
        self.paused_ps = <int64_t*>engine.per_node(sizeof(int64_t))
        for node in engine.members:
            self.paused_ps[node] = start_ps
        self.node_bits = settings.fabric.count.bit_length()
        self.message_ps = engine.requests.message_ps

    cdef inline int64_t name(self, int32_t source, int64_t number) noexcept:
        return number << self.node_bits | source - HOST

    cdef int send(self, const Message* message) except -1:
        self.pages.add(&self.node_tracks[<int>SENDS][message.source], Record(
            message.time,
            message.time,
            self.name(message.source, message.number),
            2 * (message.target - HOST) + message.network,
            message.size,
            message.purpose,
        ))
        return 0

    cdef int arrival(self, const Message* message, int64_t time) except -1:
        # On plain links this is known a hop ahead, and so in an order that depends on the ranks.
        if self.is_plain and message.source != message.target:
            self.last_packet_kind[0] |= DELIVERS
            return 0
        cdef int64_t name = self.name(message.source, message.number)
        cdef Track* track = &self.node_tracks[<int>ARRIVALS][message.target]
        self.pages.add(track, Record(time, time, name, message.account, 0, 0))
        return 0

    cdef inline int packet(
        self, const Link* link, int64_t start, int64_t end, int64_t name, int account, bint queued
    ) except -1:
        self.last_packet_kind = self.pages.add(
            &self.link_tracks[link - self.links], Record(start, end, name, account, 0, queued)
        )
        return 0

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
        cdef bint queued = start == self.link_tracks[gate.link - self.links].end
        return self.packet(
            gate.link, start, start + gate.flit_ps, inlet.packet, inlet.account, queued
        )

    cdef inline int64_t busy_until(self, const Node* node) noexcept:
        """The end of all that the node has been charged for."""
        return self.paused_ps[node.id] + node.control_ps + node.compute_ps

    cdef inline int work(
        self, const Node* node, int opcode, int64_t time_ps, int64_t message, int64_t detail
    ) except -1:
        cdef int64_t end = self.busy_until(node)
        cdef int32_t account = PLAIN_ACCOUNT if node.code == NULL else node.instruction.account
        self.pages.add(
            &self.node_tracks[<int>WORK][node.id],
            Record(end - time_ps, end, message, account, detail, opcode),
        )
        return 0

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
        cdef int64_t time_ps = wait_ps + (self.message_ps if node.id != HOST else 0)
        return self.work(node, OP_RECEIVE, time_ps, name, wait_ps)

    def finish(self, Engine engine, settings, link_sources):
        """Close the tracks, and return a row for each that has records.

        A row is the role, the node, a link's target, latency and lead, the end of the last record,
        and the last page. The lead is how much of a packet must be sent before the next link can
        begin with it, or -1 for all.
        """
        cdef Fabric fabric = engine.fabric
        cdef Link* link
        cdef Node* node
        cdef int64_t number
        switching = settings.link.switching
        rows = []
        for number in engine.members:
            node = &engine.nodes.table[number]
            if node.booted:
                self.sleep(node, node.clock)
                self.work(node, OP_HALT, 0, 0, 0)
            for role in range(NODE_ROLES):
                self.close(&self.node_tracks[role][number], rows, (role, number, number, 0, 0))
        for row in range(fabric.row_count):
            number = fabric.link_of_row(row)
            link, lead_ps = &self.links[number], -1
            if switching == "cut-through":
                lead_ps = duration(link.byte_period, fabric.header_bytes)
            ends = (LINK, link_sources[row], link.target)
            self.close(&self.link_tracks[number], rows, (*ends, link.latency_ps, lead_ps))
        return np.array(rows, np.int64).reshape(-1, 7)

    cdef int close(self, Track* track, list rows, tuple description) except -1:
        if track.limit != NULL:
            self.pages.store(track)
            rows.append((*description, track.end, track.last_page))
        return 0


cdef inline bint is_sending(const Record* work) noexcept:
    return work.kind == OP_SEND or work.kind == OP_POST


cdef inline int32_t source_of(int64_t name, int node_bits) noexcept:
    return (name & (1 << node_bits) - 1) + HOST


cdef inline int32_t target_of(const Record* sent) noexcept:
    return sent.subject // 2 + HOST


cdef inline bint carries_data(const Record* sent) noexcept:
    return sent.kind == DATA or sent.kind == SYNTHETIC
