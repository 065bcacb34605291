# Packets that need more than the fabric's short path gives them: a choice of routes or networks,
# links of different speeds, a limit on injection, acknowledged bytes, or faults. Each is a record.

cdef struct Packet:
    Message header  # Its message's, but with the packet's own number.
    int64_t tail_ps  # When its last byte reaches the node that it is at.
    int32_t waypoint  # Where it is heading: its target, unless Valiant's routing sends it round.
    int32_t wire_bytes
    int32_t port  # The port that waits for it to leave its first link, or -1.
    bint is_ejected  # Whether it has had its turn at its target's one port.
    int32_t epoch  # This and `detour_hops` are for going round faults.
    int32_t detour_hops


# When a node can next put a packet into the fabric, and take one from each network.
cdef struct Interface:
    int64_t injection_free_at
    int64_t ejection_free_at[2]


@cython.final
cdef class Dispatcher:
    cdef Fabric fabric
    cdef Router router
    cdef MessagePool pool
    cdef Reassembly reassembly
    cdef Handshakes handshakes  # None if links do not acknowledge.
    cdef Detours detours  # None without cut links and dead nodes.
    cdef Retries retries
    cdef bint adaptive, valiant, one_port, wormhole
    cdef Courier courier  # If there is one, only values matter, and messages skip the links.
    cdef int* choices
    cdef Interface* interfaces  # Indexed by node id.
    cdef int64_t setup_ps
    cdef Period injection_period, link_period

    def __cinit__(self, Engine engine, settings):
        link = settings.link
        self.fabric, self.router, self.pool = engine.fabric, engine.fabric.router, engine.pool
        self.reassembly = engine.reassembly
        self.handshakes = None if link.acknowledge == "none" else Handshakes(engine, self, link)
        self.detours = None if engine.damage is None else Detours(engine, self)
        self.retries = engine.retries
        self.adaptive, self.valiant = link.routing == "adaptive", link.routing == "valiant"
        self.wormhole = link.switching == "wormhole"
        self.choices = <int*>engine.arena.allocate(self.fabric.degree * sizeof(int))
        self.interfaces = <Interface*>engine.per_node(sizeof(Interface))
        self.one_port, self.link_period = link.ports == "one", period_of(link.byte_ps)
        self.setup_ps = link.injection_setup_ps
        self.injection_period = period_of(link.injection_byte_ps)

    cdef int handle(self, const Event* event) except -1:
        cdef EventKind kind = kind_of(event)
        if kind == DISPATCH:
            return self.dispatch(<Packet*>event.message, event.node, event.time)
        if kind == CUT_PACKET:
            return self.cut_packet(event.target, event.time)
        if kind == ADD_PACKET:
            return self.eject(<Packet*>event.message, event.time)
        return self.handshakes.handle(event)

    cdef int send(self, Message* message, Py_ssize_t link, int64_t now) except -1:
        """Queue a message at its node's one port, or at that of dimension order's first link."""
        if self.courier is not None:
            return self.courier.send(message)
        if self.one_port and is_between_nodes(message):
            link = self.fabric.first_link_of(message.source) + message.network % self.fabric.degree
        elif message.network:
            self.router.minimal_ports(message.source, message.target, 1, self.choices)
            link = self.fabric.first_link_of(message.source) + self.choices[0]
        cdef Port* port = &self.fabric.ports[link]
        message = self.reassembly.announce(message, now)
        if self.wormhole:
            now += self.setup_ps if message.source != HOST else 0
            return hand_over(self.fabric.queue, message.source, message, now)
        if port.first != NULL:
            port.last.next = message
            port.last = message
            return 0
        port.first = port.last = message
        return self.plan_packet(link)

    cdef int plan_packet(self, Py_ssize_t link) except -1:
        cdef Port* port = &self.fabric.ports[link]
        cdef Message* message = port.first
        cdef int64_t time = message.time + (self.setup_ps if message.source != HOST else 0)
        self.fabric.queue.schedule(
            max(time, port.free_at), packet_order(message, CUT_PACKET), message.source
        ).target = link
        return 0

    cdef int cut_packet(self, Py_ssize_t link, int64_t now) except -1:
        """Take the next packet from a port, and pass it through its node's interface."""
        cdef Port* port = &self.fabric.ports[link]
        cdef Message* message = port.first
        cdef int64_t payload = min(message.size - port.sent_bytes, self.fabric.packet_bytes)
        cdef Packet* packet = self.new_packet(message)
        packet.tail_ps, packet.waypoint, packet.port = now, message.target, link
        packet.epoch = UNPLANNED
        packet.wire_bytes = max(payload + self.fabric.header_bytes, 1)
        packet.is_ejected = not (self.one_port and is_between_nodes(message))
        port.sent_bytes += payload
        self.fabric.activity.count_bytes(message.account, payload, now)
        message.number += 1
        if self.valiant and is_between_nodes(message):
            packet.waypoint = self.router.waypoint(message.source, packet.header.number)
        if message.purpose == SHARED_BLOCK:
            packet.waypoint = self.fabric.vertices[message.target].node
        if message.source == HOST:
            return self.dispatch(packet, HOST, now)

        cdef int64_t* free_at = &self.interfaces[message.source].injection_free_at
        cdef int64_t start = max(now, free_at[0])
        cdef int64_t passing_ps = duration(self.injection_period, packet.wire_bytes)
        free_at[0] = min(start + passing_ps + self.setup_ps, END_OF_TIME)
        packet.tail_ps = start + passing_ps
        # It asks for a link no sooner than it must, so as not to hold it while it trickles in.
        start += max(passing_ps - duration(self.link_period, packet.wire_bytes), 0)
        if start == now:
            return self.dispatch(packet, message.source, now)
        return self.move(packet, start, LINKS, DISPATCH, message.source, -1)

    cdef int dispatch(self, Packet* packet, int32_t node, int64_t now) except -1:
        """Send on a packet that is ready at a node."""
        if packet.waypoint == node:
            if packet.header.purpose == SHARED_BLOCK:
                return self.branch(packet, node, now)
            packet.waypoint, packet.epoch = packet.header.target, UNPLANNED
        if self.detours is not None:
            return self.detours.send_on(packet, node, now)
        return self.transmit(packet, node, self.next_link(packet, node, now), now)

    cdef inline Py_ssize_t next_link(
        self, const Packet* packet, int32_t node, int64_t now
    ) except -2:
        """Dimension order's link or, if routing adapts, the one that gets it across first.

        Returns -1 if faults leave adaptive routing no choice.
        """
        if not (self.adaptive or packet.header.network) or not is_between_nodes(&packet.header):
            return self.fabric.route(node, packet.waypoint)
        cdef Py_ssize_t origin = self.fabric.first_link_of(node), best = 0
        cdef int64_t across, earliest = 0
        cdef Link* link
        cdef int count = self.router.minimal_ports(
            node, packet.waypoint, packet.header.network, self.choices
        )
        if self.adaptive and self.detours is not None:
            count = self.detours.keep_open(node, packet.waypoint, self.choices, count, now)
        for choice in range(count if self.adaptive else 0):
            link = &self.fabric.links[origin + self.choices[choice]]
            across = max(now, link.free_at) + duration(link.byte_period, packet.wire_bytes)
            across += link.latency_ps
            if choice == 0 or across < earliest:
                best, earliest = choice, across
        return origin + self.choices[best] if count else -1

    cdef int branch(self, Packet* packet, int32_t node, int64_t now) except -1:
        cdef const Vertex* vertices = self.fabric.vertices
        cdef const Vertex* vertex = &vertices[packet.header.target]
        cdef Packet* copy
        cdef int64_t child
        for child in range(vertex.first_child, vertex.end_of_children):
            copy = self.copy_packet(packet, 0)
            copy.header.target, copy.waypoint, copy.epoch = child, vertices[child].node, UNPLANNED
            self.dispatch(copy, node, now)
        self.pool.give_back(&packet.header)
        return 0

    cdef int transmit(self, Packet* packet, int32_t node, Py_ssize_t number, int64_t now) except -1:
        cdef Link* link = &self.fabric.links[number]
        cdef int64_t start = max(now, link.free_at)
        cdef Event use
        if self.retries is not None and self.handshakes is None:
            wire_ps = duration(link.byte_period, packet.wire_bytes)
            start += self.retries.delay_ps(link, &packet.header, packet.wire_bytes, wire_ps)
            link.free_at = start
        use.time, use.wire_bytes, use.account = now, packet.wire_bytes, packet.header.account
        use.order = 0
        self.fabric.occupy(link, &use)
        if self.handshakes is not None:
            return self.handshakes.enqueue(packet, node, number, now)
        # A packet that cuts through from a slower link holds this one until its tail has come.
        link.free_at = max(link.free_at, packet.tail_ps)
        return self.cross(packet, link, start, link.free_at)

    cdef int cross(self, Packet* packet, const Link* link, int64_t start, int64_t end) except -1:
        """Take a packet, which has a link from `start` to `end`, to the link's other end."""
        cdef Message* header = &packet.header
        cdef int64_t ready = end + link.latency_ps
        cdef const Vertex* vertex
        cdef bint has_arrived
        packet.tail_ps = ready
        if self.fabric.recorder is not None:
            self.fabric.recorder.dispatched(link, start, end, header)
        self.leave_port(packet, end)
        if header.purpose == SHARED_BLOCK:
            vertex = &self.fabric.vertices[header.target]
            is_leaf = vertex.first_child == vertex.end_of_children
            has_arrived = is_leaf and link.target == vertex.node
        else:
            has_arrived = link.target == header.target == packet.waypoint
        if has_arrived and is_block(header):
            return self.fabric.arrive(header, ready, -1)
        if has_arrived:
            return self.move(packet, ready, DELIVERIES, ADD_PACKET, link.target, link.rank)
        if self.fabric.cut_through:
            ready = start + duration(link.byte_period, self.fabric.header_bytes) + link.latency_ps
        return self.move(packet, ready, LINKS, DISPATCH, link.target, link.rank)

    cdef int eject(self, Packet* packet, int64_t now) except -1:
        """Hand a packet to its target. One port takes them no faster than one link brings them."""
        cdef Message* header = &packet.header
        cdef int64_t* free_at = &self.interfaces[header.target].ejection_free_at[header.network]
        if not packet.is_ejected:
            packet.is_ejected = True
            free_at[0] = max(now, free_at[0] + duration(self.link_period, packet.wire_bytes))
            if free_at[0] > now:
                return self.move(packet, free_at[0], DELIVERIES, ADD_PACKET, header.target, -1)
        if self.detours is not None and self.detours.damage.is_dead(header.target, now):
            return self.detours.give_up(packet, header.target, now)
        self.reassembly.add_packet(header.source, header.target, header.network, header.number, now)
        self.pool.give_back(header)
        return 0

    cdef inline int leave_port(self, Packet* packet, int64_t end) except -1:
        if packet.port >= 0:
            self.release(packet.port, end)
            packet.port = -1
        return 0

    cdef int release(self, Py_ssize_t link, int64_t end) except -1:
        """Let a port go on when its packet ends."""
        cdef Port* port = &self.fabric.ports[link]
        cdef Message* message = port.first
        port.free_at = end
        if port.sent_bytes == message.size:
            port.first, port.sent_bytes = message.next, 0
            if message.purpose == DATA and message.size:
                self.fabric.start_leaving(port, message)
            self.pool.give_back(message)
        return self.plan_packet(link) if port.first != NULL else 0

    cdef inline int move(
        self, Packet* packet, int64_t time, Phase phase, EventKind kind, int32_t node, int rank
    ) except -1:
        cdef uint64_t order = order_of(phase, packet.header.source, packet.header.number, kind)
        self.fabric.schedule(time, order, node, rank, &packet.header)
        return 0

    cdef inline Packet* new_packet(self, const Message* message) except NULL:
        cdef Message* header = self.pool.take(sizeof(Packet) - sizeof(Message))
        header[0] = message[0]
        header.stored = sizeof(Packet) - sizeof(Message)
        return <Packet*>header

    cdef Packet* copy_packet(self, const Packet* packet, size_t spare_bytes) except NULL:
        cdef int64_t stored = sizeof(Packet) - sizeof(Message) + spare_bytes
        cdef Packet* copy = <Packet*>self.pool.take(stored)
        copy[0] = packet[0]
        copy.header.stored = stored
        return copy


cdef inline bint is_between_nodes(const Message* message) noexcept:
    return message.source != HOST and message.target != HOST
