# Links that acknowledge every byte on the return wire, as a transputer's do.
#
# Bytes are not events. They follow each other at one of two paces, the slower while the return
# wire carries data too, and a link is told when that begins and ends. So a packet's end is not
# known at its start, and these links need queues.

cdef enum:
    BYTE_BITS = 11
    ACKNOWLEDGEMENT_BITS = 2


cdef struct Wire:
    Packet* first  # The one being sent.
    Packet* last
    int64_t started
    int64_t since  # When the first of the bytes that are left begins.
    int64_t bytes_left
    int64_t pace_ps
    bint opposed  # Whether the return wire carries data.
    bint has_told  # Whether the return wire has been told that this one does.


@cython.final
cdef class Handshakes:
    cdef Fabric fabric
    cdef Dispatcher dispatcher
    cdef Damage damage
    cdef Wire* wires  # One for each link.
    cdef int64_t turnaround_ps
    cdef bint overlapped

    def __cinit__(self, Engine engine, Dispatcher dispatcher, link):
        self.fabric, self.dispatcher, self.damage = engine.fabric, dispatcher, engine.damage
        self.wires = <Wire*>engine.arena.allocate(self.fabric.link_count * sizeof(Wire))
        self.turnaround_ps, self.overlapped = link.turnaround_ps, link.acknowledge == "overlapped"

    cdef int handle(self, const Event* event) except -1:
        if kind_of(event) == END_PACKET:
            return self.end_packet(event.node, event.target, event.time)
        cdef Py_ssize_t link = self.fabric.link_between(event.node, event.target)
        return self.oppose(event.node, link, event.wire_bytes > 0, event.time) if link >= 0 else 0

    cdef int enqueue(self, Packet* packet, int32_t node, Py_ssize_t link, int64_t now) except -1:
        cdef Wire* wire = &self.wires[link]
        packet.header.next = NULL
        if wire.first != NULL:
            wire.last.header.next = &packet.header
            wire.last = packet
            return 0
        wire.first = wire.last = packet
        return self.start_packet(node, link, now)

    cdef int start_packet(self, int32_t node, Py_ssize_t link, int64_t now) except -1:
        cdef Wire* wire = &self.wires[link]
        wire.started, wire.since, wire.bytes_left = now, now, wire.first.wire_bytes
        if self.dispatcher.retries is not None:
            self.add_retries(wire, &self.fabric.links[link])
        if not wire.has_told:
            self.tell(node, link, True, now)
        return self.plan_end(node, link)

    cdef void add_retries(self, Wire* wire, Link* link) noexcept:
        cdef int64_t size = wire.first.wire_bytes, wire_ps = duration(link.byte_period, size)
        cdef int64_t spoilt = self.dispatcher.retries.spoil(link, &wire.first.header, size, wire_ps)
        wire.since += duration(Period(2 * link.latency_ps, 1), spoilt)
        wire.bytes_left += spoilt * size

    cdef int turn_all_back(self, int32_t node, Py_ssize_t link, int64_t now) except -1:
        """Empty the queue of a link that is cut. Its packets were counted as they joined it."""
        cdef Wire* wire = &self.wires[link]
        cdef Link* counts = &self.fabric.links[link]
        cdef Packet* packet
        while wire.first != NULL:
            packet, wire.first = wire.first, <Packet*>wire.first.header.next
            counts.packets -= 1
            counts.bytes -= packet.wire_bytes
            counts.busy_ps -= duration(counts.byte_period, packet.wire_bytes)
            self.fabric.accounts[packet.header.account].packet_hops -= 1
            self.fabric.accounts[packet.header.account].wire_bytes -= packet.wire_bytes
            self.dispatcher.detours.turn_back(packet, node, now)
        return 0

    cdef int end_packet(self, int32_t node, Py_ssize_t link, int64_t now) except -1:
        cdef Wire* wire = &self.wires[link]
        cdef Packet* packet = wire.first
        if packet == NULL or now != end_of(wire):
            return 0  # The pace has changed since this was planned.
        wire.first = <Packet*>packet.header.next
        self.dispatcher.cross(packet, &self.fabric.links[link], wire.started, now)
        if self.damage is not None and self.damage.cut_of(node, link) <= now:
            self.turn_all_back(node, link, now)
        if wire.first != NULL:
            return self.start_packet(node, link, now)
        return self.tell(node, link, False, now)

    cdef int oppose(self, int32_t node, Py_ssize_t link, bint opposed, int64_t now) except -1:
        """Change the pace of the bytes that have not begun."""
        cdef Wire* wire = &self.wires[link]
        wire.opposed = opposed
        if wire.first == NULL:
            return 0
        cdef int64_t begun = (max(now - wire.since, 0) + wire.pace_ps - 1) // wire.pace_ps
        wire.since += begun * wire.pace_ps
        wire.bytes_left -= begun
        return self.plan_end(node, link)

    cdef int plan_end(self, int32_t node, Py_ssize_t link) except -1:
        cdef Wire* wire = &self.wires[link]
        cdef uint64_t order = order_of(DELIVERIES, self.fabric.links[link].target, 0, END_PACKET)
        wire.pace_ps = self.pace(&self.fabric.links[link], wire.opposed)
        self.fabric.queue.schedule(end_of(wire), order, node).target = link
        return 0

    cdef int64_t pace(self, const Link* link, bint opposed) noexcept:
        """The time from the start of one byte to the start of the next."""
        cdef int64_t byte_ps = duration(link.byte_period, 1)
        cdef int64_t turn_ps = link.latency_ps + self.turnaround_ps
        cdef int64_t reply_ps = (byte_ps * ACKNOWLEDGEMENT_BITS - 1) // BYTE_BITS + 1 + turn_ps
        if not self.overlapped:
            return byte_ps + turn_ps + reply_ps
        if opposed:  # The acknowledgement waits for the end of the byte that is coming back.
            return max(byte_ps, turn_ps) + reply_ps
        return max(byte_ps, turn_ps + reply_ps)

    cdef int tell(self, int32_t node, Py_ssize_t number, bint busy, int64_t now) except -1:
        cdef Link* link = &self.fabric.links[number]
        cdef uint64_t order = order_of(DELIVERIES, node, busy, OPPOSE)
        cdef Event* event = self.fabric.schedule(
            now + link.latency_ps, order, link.target, link.rank, NULL
        )
        event.target, event.wire_bytes = node, busy
        self.wires[number].has_told = busy
        return 0


cdef inline int64_t end_of(const Wire* wire) noexcept:
    cdef Period pace = Period(wire.pace_ps, 1)
    return wire.since + duration(pace, wire.bytes_left)
