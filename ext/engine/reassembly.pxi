# Putting messages together from packets that may overtake each other.
#
# Such a message does not travel with a packet. The simulator announces it to its target, ahead of
# any packet and so in the order sent, and the packets carry only their source and their number.

# The messages under way from one node to another on one network, oldest first.
cdef struct Flow:
    Flow* next
    Message* first
    Message* last


@cython.final
cdef class Reassembly:
    cdef Arena arena
    cdef Fabric fabric
    cdef Flow** slots  # A hash table of the flows that have messages under way.
    cdef uint64_t mask
    cdef Flow* unused
    cdef int64_t lookahead_ps

    def __cinit__(self, Engine engine):
        self.arena, self.fabric = engine.arena, engine.fabric
        self.lookahead_ps = 1LL << engine.queue.width_bits
        self.mask = (16 << int(len(engine.members)).bit_length()) - 1
        self.slots = <Flow**>self.arena.allocate((self.mask + 1) * sizeof(Flow*))

    cdef Message* announce(self, Message* message, int64_t now) except NULL:
        """Take over a message just sent, and return its header for the caller to give back.

        Its packets are numbered from the message's number on, so that they never tie. Nobody
        reads a block, so it is not announced, and its packets must not be added.
        """
        cdef int64_t packet_bytes = self.fabric.packet_bytes
        message.missing = max((message.size + packet_bytes - 1) // packet_bytes, 1)
        self.fabric.stations[message.source].messages_sent += message.missing - 1
        if is_block(message):
            return message
        cdef Message* header = self.fabric.pool.take(0)
        header[0] = message[0]
        header.stored = 0
        self.fabric.schedule(
            now + self.lookahead_ps,
            order_of(DELIVERIES, message.source, message.number, ANNOUNCE),
            message.target,
            self.fabric.border.owner(message.target),
            message,
        )
        return header

    cdef int expect(self, Message* message) except -1:
        cdef Flow** entry = self.find(message.source, message.target, message.network)
        if entry[0] != NULL:
            entry[0].last.next = message
            entry[0].last = message
            return 0
        if self.unused == NULL:
            self.unused = <Flow*>self.arena.allocate(sizeof(Flow))
        entry[0], self.unused = self.unused, self.unused.next
        entry[0][0] = Flow(NULL, message, message)
        return 0

    cdef int add_packet(
        self, int32_t source, int32_t target, int network, int64_t number, int64_t now
    ) except -1:
        """Count a packet that reaches its target now, and deliver what no longer has to wait."""
        cdef Flow** entry = self.find(source, target, network)
        cdef Flow* flow = entry[0]
        cdef Message* message = flow.first
        while message.next != NULL and message.next.number <= number:
            message = message.next
        message.missing -= 1
        while flow.first != NULL and flow.first.missing == 0:
            message, flow.first = flow.first, flow.first.next
            self.fabric.arrive(message, now, -1)
        if flow.first == NULL:
            entry[0] = flow.next
            flow.next, self.unused = self.unused, flow
        return 0

    cdef inline Flow** find(self, int32_t source, int32_t target, int network) noexcept:
        """Where a flow is linked, or would be."""
        cdef Flow** entry = &self.slots[draw(<uint64_t>source << 32, target) & self.mask]
        cdef Message* other
        while entry[0] != NULL:
            other = entry[0].first
            if other.source == source and other.target == target and other.network == network:
                break
            entry = &entry[0].next
        return entry
