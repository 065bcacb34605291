# Cut links and dead nodes, and the shortest ways that they leave.
#
# Every rank knows when each link is cut, so a fault is no event: it is a time to compare with.
# To a route, a dead node is one whose incoming links are cut.

cdef enum:
    NO_NODE = -3
    NO_INSTRUCTION = -1  # Marks a trap as the work of a fault.

BY_FAULT = NO_INSTRUCTION


cdef struct Visit:
    uint64_t search  # The last one that came here.
    int32_t previous


@cython.final
cdef class Damage:
    cdef Fabric fabric
    cdef Router router
    cdef Nodes nodes
    cdef const int64_t[:, ::1] neighbours, cut_ps  # For every node of the machine, by port.
    cdef const int64_t[::1] death_ps, host_nodes
    cdef const int64_t[::1] times  # Those of all faults, in order.
    cdef const int64_t[::1] doomed  # This rank's nodes that die during the run, in order.
    cdef int32_t epoch, buried
    cdef bint one_way
    cdef Heap frontier
    cdef Visit* visits  # Indexed by node id.
    cdef uint64_t searches
    cdef int32_t* way  # What the last search found, from its goal back to its first step.

    def __cinit__(self, Engine engine, settings, damage):
        cdef Py_ssize_t places = settings.fabric.count + 1
        self.fabric, self.router, self.nodes = engine.fabric, engine.fabric.router, engine.nodes
        self.neighbours, self.cut_ps = damage.neighbours, damage.cut_ps
        self.death_ps, self.times = damage.death_ps, damage.times
        self.host_nodes = np.array(settings.host_nodes)
        self.doomed = damage.doomed(np.asarray(self.fabric.own_nodes))
        self.one_way = settings.link.directions == "one-way"
        self.visits = <Visit*>engine.arena.allocate(places * sizeof(Visit)) - <int>HOST
        self.way = <int32_t*>engine.arena.allocate(places * sizeof(int32_t))

    def __dealloc__(self):
        free(self.frontier.events)

    cpdef int check_deaths(self, int64_t before) except -1:
        """Fail for nodes that had work when they died. All that precedes `before` has been run.

        A node's clock stops when it halts, so it does not matter how much later this is asked.
        """
        cdef Node* node
        while self.buried < self.doomed.shape[0]:
            node = &self.nodes.table[self.doomed[self.buried]]
            if self.death_ps[node.id] >= before:
                break
            if node.state != HALTED or node.clock > self.death_ps[node.id]:
                cause = f"{self.obituary(node.id)} with work on it"
                self.fail(node.id, self.death_ps[node.id], cause)
            self.buried += 1
        return 0

    cdef int lose(self, const Message* message, int32_t node, int32_t goal, int64_t now) except -1:
        """Fail, because a packet at a node has no way to its goal."""
        cdef str source = name_of(message.source), target = name_of(goal)
        self.fabric.last_delivery_ps = max(self.fabric.last_delivery_ps, now)
        if self.is_dead(goal, now):
            if message.purpose == ACKNOWLEDGEMENT:  # Nobody is left to wait for it.
                return 0
            return self.fail(node, now, f"{self.obituary(goal)}, and {source} has a message for it")
        cause = f"{target} cannot be reached from {name_of(node)} at {now:,} ps"
        if node != message.source:
            cause += f", with a message from {source}"
        if (node | goal) < 0 and self.is_dead(self.host_nodes[0], now):
            cause += f": {self.obituary(self.host_nodes[0])}, and it is host.node"
        return self.fail(node, now, cause)

    cdef int check_sender(self, int32_t node, int64_t now) except -1:
        """Whether a node lives to send a packet of its own."""
        if self.is_dead(node, now):
            self.fabric.last_delivery_ps = max(self.fabric.last_delivery_ps, now)
            return self.fail(node, now, f"{self.obituary(node)}, and has a message to send")
        return 1

    cdef str obituary(self, int32_t node):
        time = self.death_ps[node]
        return f"node {node} died at {time:,} ps" if time else f"node {node} is dead"

    cdef int fail(self, int32_t node, int64_t time, str cause) except -1:
        """End the run as a trap does. In a tie, a fault goes before an instruction."""
        cdef tuple trap = (time, node, <int>NO_INSTRUCTION, cause)
        self.nodes.queue.effort += EFFORT_AT_A_STRETCH
        if self.nodes.trap is None or trap < self.nodes.trap:
            self.nodes.trap = trap
        return 0

    cdef inline bint is_dead(self, int32_t node, int64_t now) noexcept:
        return node != HOST and self.death_ps[node] <= now

    cdef inline int32_t epoch_at(self, int64_t now) noexcept:
        """How many of the times have come. Routes stay as they are for as long as this does."""
        while self.epoch < self.times.shape[0] and self.times[self.epoch] <= now:
            self.epoch += 1
        while self.epoch and self.times[self.epoch - 1] > now:
            self.epoch -= 1
        return self.epoch

    cdef inline int64_t cut_of(self, int32_t node, Py_ssize_t link) noexcept:
        """When one of a node's links, or of the host's, is cut."""
        cdef int32_t target = self.fabric.links[link].target
        if node == HOST:
            return self.death_ps[target]
        if target == HOST:
            return END_OF_TIME
        return self.cut_ps[node, link - self.fabric.first_link_of(node)]

    cdef inline int32_t exit_of(self, int32_t node) noexcept:
        return self.host_nodes[self.fabric.exits[node]]

    cdef bint is_whole(self, int32_t node, int32_t goal, int network, int64_t now) noexcept:
        """Whether dimension order meets no cut. Either end may be the host."""
        cdef int ports[MAX_PORTS]
        cdef int32_t aim
        if node == HOST:
            node = self.host_nodes[self.fabric.entries[goal]]
            if self.is_dead(node, now):
                return False
        while True:
            aim = self.exit_of(node) if goal == HOST else goal
            if node == aim:
                return True
            if network:
                self.router.minimal_ports(node, aim, network, ports)
            else:
                ports[0] = self.router.port(node, aim)
            if self.cut_ps[node, ports[0]] <= now:
                return False
            node = self.neighbours[node, ports[0]]

    cdef int has_way(self, int32_t node, int32_t goal, int64_t now) except -1:
        return self.is_whole(node, goal, 0, now) or self.search(node, goal, now) > 0

    cdef int search(self, int32_t start, int32_t goal, int64_t now) except -1:
        """Put a shortest way to another node in `way`, and return its hops, or 0 if there is none.

        This is A*, with the distance on the sound fabric as its estimate. Ties go to the longer
        way so far, and then to the lower port, so it seldom looks far beside the way that it finds.
        """
        cdef Event step
        cdef int32_t node, port
        if self.is_dead(goal, now):
            return 0
        if self.nodes.trap is not None and self.nodes.trap[:2] < (now, start):
            return 0  # The run has failed already, and a search in vain visits every node.
        PyErr_CheckSignals()
        self.searches += 1
        self.frontier.count = 0
        self.consider(start, NO_NODE, 0, 0, goal)
        while self.frontier.count:
            heap_pop(&self.frontier, &step)
            node = step.node
            if self.visits[node].search == self.searches:
                continue
            self.visits[node] = Visit(self.searches, step.target)
            self.nodes.queue.effort += 1
            if node == goal:
                return self.retrace(goal)
            if node == HOST:
                for port in range(self.host_nodes.shape[0]):
                    if not self.is_dead(self.host_nodes[port], now):
                        self.consider(self.host_nodes[port], node, port, 1, goal)
                continue
            if goal == HOST and self.exit_of(node) == node:
                self.consider(HOST, node, 0, step.account + 1, goal)
            for port in range(self.cut_ps.shape[1]):
                if self.cut_ps[node, port] > now:
                    self.consider(self.neighbours[node, port], node, port, step.account + 1, goal)
        return 0

    cdef inline int consider(
        self, int32_t node, int32_t previous, int32_t port, int32_t hops, int32_t goal
    ) except -1:
        """Add a step to the frontier. As an event, its time is its estimate."""
        if self.visits[node].search == self.searches:
            return 0
        cdef int64_t estimate = hops + self.fewest_hops(node, goal)
        cdef uint64_t order = <uint64_t>~hops << 32 | <uint32_t>port
        cdef Event* step = heap_insert(&self.frontier, estimate, order)
        step.time, step.order = estimate, order
        step.node, step.target, step.account = node, previous, hops
        return 0

    cdef int retrace(self, int32_t node) noexcept:
        cdef int hops = 0
        while self.visits[node].previous != NO_NODE:
            self.way[hops], node = node, self.visits[node].previous
            hops += 1
        return hops

    cdef int32_t fewest_hops(self, int32_t node, int32_t goal) noexcept:
        """On the sound fabric, by any of its links."""
        if node == HOST:
            return 0
        if goal == HOST:
            if self.host_nodes.shape[0] > 1:
                return 1
            return 1 + self.fewest_hops(node, self.host_nodes[0])
        if self.router.has_table:
            return self.router.hops[node, goal]
        cdef uint32_t here = self.router.addresses[node], there = self.router.addresses[goal]
        cdef uint32_t left = here ^ there
        cdef const Dimension* dimension
        cdef int32_t hops = 0, gap
        while left:
            dimension = &self.router.dimension_of_bit[trailing_zeros(left)]
            left &= ~(<uint32_t>dimension.mask << dimension.shift)
            gap = coordinate(dimension, there) - coordinate(dimension, here)
            if self.router.wraps:
                gap += dimension.side * (gap < 0)
                hops += gap if self.one_way else min(gap, dimension.side - gap)
            else:
                hops += max(gap, -gap)
        return hops
