# Links, and the packets on them.
#
# Events come in the order in which a link must serve its packets, so a link needs no queue for
# passing traffic: it only remembers when it is free. Packets of one message share a route and
# cannot overtake, so the message is delivered with its last one. Where that does not hold, or
# links are less plain, the dispatcher takes the packets over.

cdef struct Link:
    int64_t free_at
    int64_t packets
    int64_t bytes
    int64_t busy_ps
    Period byte_period
    int64_t latency_ps
    int32_t target
    int32_t rank  # The target's, or -1 if it is this one.


# The messages of a node that begin with one link.
cdef struct Port:
    Message* first
    Message* last
    int64_t sent_bytes  # Of the first message.
    int64_t free_at  # The end of the previous packet from this port.
    int64_t leaving_bytes  # The size of the message whose last packet ends at `left_at`.
    int64_t left_at
    Port* next_leaving


cdef struct Station:
    int64_t messages_sent
    int64_t outgoing_bytes
    Port* leaving
    int32_t last_target  # Programs tend to send to the same node again.
    int32_t last_link  # The one that led there, or 0.


# A node's place in the tree that a shared block goes down.
cdef struct Vertex:
    int64_t port  # The parent's port that leads here or, for a root, the host link's number.
    int64_t first_child
    int64_t end_of_children
    int64_t node
    int64_t is_receiver  # Or does it only pass the block on?


@cython.final
cdef class Fabric:
    """This rank's links. The first are the host's, down and up in turn; then come each node's."""

    cdef EventQueue queue
    cdef MessagePool pool
    cdef Router router
    cdef Border border
    cdef Dispatcher dispatcher  # None if links are plain.
    cdef Recorder recorder  # None unless the run is recorded.
    cdef int64_t unwatched_ps  # A packet that arrives before this needs no further look.
    cdef Account* accounts
    cdef Link* links
    cdef Port* ports
    cdef Station* stations  # Indexed by node id.
    cdef const int64_t[::1] own_nodes
    cdef Py_ssize_t degree, link_count, link_origin, host_link_count, row_count
    cdef const int64_t[::1] entries, exits  # Each node's host link, from the host and to it.
    cdef int64_t packet_bytes, header_bytes
    cdef bint cut_through
    cdef Sink sink
    cdef readonly Activity activity
    cdef const Vertex* vertices
    cdef const int64_t[:, ::1] vertex_rows
    cdef readonly int64_t last_delivery_ps

    def __cinit__(self, Engine engine, settings, wiring, seed):
        cdef const int64_t[::1] targets = wiring.targets
        self.queue, self.pool, self.border = engine.queue, engine.pool, engine.border
        self.accounts, self.activity = engine.accounts, Activity(settings.fabric.count)
        self.unwatched_ps = END_OF_TIME
        self.router = Router(engine.arena, settings.fabric, seed)
        self.degree, self.row_count = len(settings.fabric.ports), targets.shape[0]
        self.own_nodes, self.host_link_count = wiring.nodes, wiring.host_link_count
        self.link_origin = self.host_link_count - max(engine.first, 0) * self.degree
        self.link_count = self.first_link_of(engine.last)
        self.entries, self.exits = wiring.entries, wiring.exits
        self.packet_bytes = settings.link.packet_bytes
        self.header_bytes = settings.link.header_bytes
        self.cut_through = settings.link.switching == "cut-through"
        self.links = <Link*>engine.table(self.link_count * sizeof(Link))
        self.ports = <Port*>engine.table(self.link_count * sizeof(Port))
        self.stations = <Station*>engine.per_node(sizeof(Station))

        cdef Period byte_period = period_of(settings.link.byte_ps)
        cdef int64_t latency_ps = settings.link.latency_ps
        for row in range(self.row_count):
            number, rank = self.link_of_row(row), self.border.owner(targets[row])
            self.links[number] = Link(0, 0, 0, 0, byte_period, latency_ps, targets[row], rank)
        for numbers, override in wiring.overridden():
            self.change_links(numbers, override.byte_ps, override.latency_ps)

    cdef inline Py_ssize_t link_of_row(self, Py_ssize_t row) noexcept:
        """The wiring's rows have no gaps, but the tables here have, for other ranks' nodes."""
        if row < self.host_link_count:
            return row
        cdef uint32_t position = row - self.host_link_count, degree = self.degree
        return self.first_link_of(self.own_nodes[position // degree]) + position % degree

    def change_links(self, const int64_t[::1] numbers, byte_ps, latency_ps):
        cdef Link* link
        for position in range(numbers.shape[0]):
            link = &self.links[self.link_of_row(numbers[position])]
            if byte_ps:
                link.byte_period = period_of(byte_ps)
            if latency_ps:
                link.latency_ps = latency_ps

    def link_counts(self, const int64_t[::1] rows, int64_t[:, ::1] columns):
        """Fill three columns with the packets, bytes and busy time of some of the wiring's rows."""
        cdef Link* link
        for number in range(rows.shape[0]):
            link = &self.links[self.link_of_row(rows[number])]
            columns[0, number], columns[1, number], columns[2, number] = (
                link.packets, link.bytes, link.busy_ps
            )

    def set_trees(self, vertex_rows):
        """Take the trees of shared blocks, as a row for each `Vertex`."""
        self.vertex_rows = vertex_rows
        self.vertices = <const Vertex*>&self.vertex_rows[0, 0]

    def send_block(self, int32_t target, int64_t size, bint shared):
        """Have the host load a block into a node or, if it is shared, down the tree at `target`."""
        self.send(self.pool.compose(SHARED_BLOCK if shared else BLOCK, HOST, target, size, 0), 0)

    cdef inline Py_ssize_t first_link_of(self, int32_t node) noexcept:
        return self.link_origin + node * self.degree

    cdef inline Py_ssize_t route(self, int32_t node, int32_t target) noexcept:
        """The link by which dimension order goes on. Either end may be the host."""
        if (node | target) < 0:
            if node == HOST:
                return 2 * self.entries[target]
            target = self.links[2 * self.exits[node]].target
            if node == target:
                return 2 * self.exits[node] + 1
        return self.first_link_of(node) + self.router.port(node, target)

    cdef inline Py_ssize_t first_link(self, const Message* message) noexcept:
        if message.purpose == SHARED_BLOCK:
            return 2 * self.vertices[message.target].port
        return self.route(message.source, message.target)

    cdef Py_ssize_t link_between(self, int32_t node, int32_t neighbour) noexcept:
        """The link from a node to another, or -1 if there is none."""
        if (node | neighbour) < 0:
            return self.route(node, neighbour)
        for link in range(self.first_link_of(node), self.first_link_of(node + 1)):
            if self.links[link].target == neighbour:
                return link
        return -1

    cdef inline int send(self, Message* message, int64_t now) except -1:
        cdef Station* station = &self.stations[message.source]
        message.number, message.time, message.next = station.messages_sent, now, NULL
        station.messages_sent += 1
        if message.purpose != ACKNOWLEDGEMENT:
            self.accounts[message.account].messages += 1
            self.accounts[message.account].payload_bytes += message.size
        self.activity.count_message(message)
        if self.recorder is not None:
            self.recorder.send(message)
        if message.target == message.source:
            self.activity.count_bytes(message.account, message.size, now)
            return self.arrive(message, now, -1)
        cdef Py_ssize_t link
        if message.purpose == DATA:
            station.outgoing_bytes += message.size
            if station.last_target != message.target or station.last_link == 0:
                station.last_target, station.last_link = message.target, self.first_link(message)
            link = station.last_link
        else:
            link = self.first_link(message)
        if self.dispatcher is not None:
            return self.dispatcher.send(message, link, now)
        cdef Port* port = &self.ports[link]
        if port.first != NULL:
            port.last.next = message
            port.last = message
            return 0
        if port.free_at <= now and message.size <= self.packet_bytes:
            if self.queue.is_free_at(now):
                return self.launch(link, message, message.size, True, now)
        port.first = port.last = message
        return self.plan_injection(link, max(now, port.free_at))

    cdef inline int plan_injection(self, Py_ssize_t link, int64_t time) except -1:
        cdef Message* message = self.ports[link].first
        self.queue.schedule(time, packet_order(message, INJECT), message.source).target = link
        return 0

    cdef inline int inject(self, Py_ssize_t link, int64_t now) except -1:
        """Put the next packet of a port on its link."""
        cdef Port* port = &self.ports[link]
        cdef Message* message = port.first
        cdef int64_t payload = min(message.size - port.sent_bytes, self.packet_bytes)
        port.sent_bytes += payload
        cdef bint is_last = port.sent_bytes == message.size
        if is_last:
            port.first, port.sent_bytes = message.next, 0
        self.launch(link, message, payload, is_last, now)
        return self.plan_injection(link, port.free_at) if port.first != NULL else 0

    cdef inline int launch(
        self, Py_ssize_t link, Message* message, int64_t payload, bint is_last, int64_t now
    ) except -1:
        cdef Port* port = &self.ports[link]
        cdef Event packet
        packet.time, packet.target, packet.account = now, message.target, message.account
        packet.order = packet_order(message, BRANCH if message.purpose == SHARED_BLOCK else FORWARD)
        packet.wire_bytes = max(payload + self.header_bytes, 1)
        packet.message = message if is_last else NULL
        port.free_at = self.occupy(&self.links[link], &packet)
        self.activity.count_bytes(message.account, payload, now)
        if is_last and message.purpose == DATA and message.size:
            self.start_leaving(port, message)
        if message.purpose != SHARED_BLOCK:
            return self.cross(&self.links[link], &packet)
        if is_last:
            self.pool.give_back(message)
        return self.reach_vertex(&self.links[link], &packet)

    cdef inline int forward(self, const Event* packet) except -1:
        cdef Py_ssize_t number = packet.link
        if number < 0:
            number = self.route(packet.node, packet.target)
        cdef Link* link = &self.links[number]
        self.occupy(link, packet)
        return self.cross(link, packet)

    cdef int branch(self, const Event* packet) except -1:
        cdef Link* links = &self.links[self.first_link_of(packet.node)]
        cdef Event copy = packet[0]
        cdef const Vertex* vertex = &self.vertices[packet.target]
        cdef int64_t child
        for child in range(vertex.first_child, vertex.end_of_children):
            copy.target = child
            self.occupy(&links[self.vertices[child].port], &copy)
            self.reach_vertex(&links[self.vertices[child].port], &copy)
        return 0

    cdef inline int64_t occupy(self, Link* link, const Event* packet) except -1:
        """Give a link to a packet that is ready for it. Returns when the packet ends."""
        cdef int64_t wire_ps = duration(link.byte_period, packet.wire_bytes)
        link.free_at = max(packet.time, link.free_at) + wire_ps
        if link.free_at + link.latency_ps >= self.unwatched_ps:
            self.watch(link, packet.time, wire_ps, packet.order, packet.account)
        link.packets += 1
        link.bytes += packet.wire_bytes
        link.busy_ps += wire_ps
        self.accounts[packet.account].packet_hops += 1
        self.accounts[packet.account].wire_bytes += packet.wire_bytes
        return link.free_at

    cdef int watch(
        self, const Link* link, int64_t ready, int64_t wire_ps, uint64_t order, int32_t account
    ) except -1:
        """A recording shares the test for the end of time, so that other runs pay for no second."""
        if link.free_at + link.latency_ps >= END_OF_TIME:
            out_of_time()
        return self.recorder.occupy(link, ready, wire_ps, order, account)

    cdef inline int cross(self, const Link* link, const Event* packet) except -1:
        """Take the packet that has just occupied a link to its other end."""
        cdef Py_ssize_t onward
        if link.target != packet.target:
            # Routed a hop ahead, so that the CPU need not wait for the route when it is wanted.
            onward = self.route(link.target, packet.target) if link.rank < 0 else -1
            self.pass_on(link, packet, packet.message).link = onward
        elif packet.message != NULL:
            return self.arrive(packet.message, link.free_at + link.latency_ps, link.rank)
        return 0

    cdef inline int reach_vertex(self, const Link* link, const Event* packet) except -1:
        self.last_delivery_ps = max(self.last_delivery_ps, link.free_at + link.latency_ps)
        if self.vertices[packet.target].first_child < self.vertices[packet.target].end_of_children:
            self.pass_on(link, packet, NULL)
        return 0

    cdef inline Event* pass_on(
        self, const Link* link, const Event* packet, Message* message
    ) except NULL:
        cdef int64_t ready = link.free_at + link.latency_ps
        if self.cut_through:
            ready += duration(link.byte_period, self.header_bytes)
            ready -= duration(link.byte_period, packet.wire_bytes)
        cdef Event* event = self.schedule(ready, packet.order, link.target, link.rank, message)
        event.target, event.wire_bytes = packet.target, packet.wire_bytes
        event.account = packet.account
        return event

    cdef inline int arrive(self, Message* message, int64_t time, int rank) except -1:
        self.last_delivery_ps = max(self.last_delivery_ps, time)
        if message.purpose <= ACKNOWLEDGEMENT:
            self.schedule(time, delivery_order(message), message.target, rank, message)
            return 0
        if message.purpose == SYNTHETIC:
            absorb(&self.sink, message, time)
            if self.recorder is not None:
                self.recorder.arrival(message, time)
        self.pool.give_back(message)
        return 0

    cdef inline Event* schedule(
        self, int64_t time, uint64_t order, int32_t node, int rank, Message* message
    ) except NULL:
        cdef Event* event
        if rank < 0:
            event = self.queue.schedule(time, order, node)
        else:
            event = self.border.export(rank, time, message)
            event.time, event.order, event.node = time, order, node
        event.message = message
        return event

    # A message frees its sender's memory when it has left the first link. That needs no event:
    # it is settled when the memory is next counted.

    cdef inline void start_leaving(self, Port* port, const Message* message) noexcept:
        cdef Station* station = &self.stations[message.source]
        if port.leaving_bytes:
            station.outgoing_bytes -= port.leaving_bytes
        else:
            port.next_leaving, station.leaving = station.leaving, port
        port.leaving_bytes, port.left_at = message.size, port.free_at

    cdef inline int64_t outgoing_bytes(self, int32_t node, int64_t now) noexcept:
        cdef Station* station = &self.stations[node]
        cdef Port** entry = &station.leaving
        cdef Port* port
        while entry[0] != NULL:
            port = entry[0]
            if port.left_at <= now:
                station.outgoing_bytes -= port.leaving_bytes
                port.leaving_bytes, entry[0] = 0, port.next_leaving
            else:
                entry = &port.next_leaving
        return station.outgoing_bytes


cdef inline uint64_t packet_order(const Message* message, EventKind kind) noexcept:
    return order_of(LINKS, message.source, message.number, kind)


cdef inline uint64_t delivery_order(const Message* message) noexcept:
    return order_of(DELIVERIES, message.source, message.number, DELIVER)
