# The switches of one rank, and how flits and credits get from one to the next.
#
# A switch has its node's id. The host has one for each of its links, with the ids from -1 down.

cdef enum:
    LOCAL_CYCLES = 1  # The latency between a node and its switch.
    LAST_SOURCE = (1 << 23) - 2  # In the order of events, it follows every node.


@cython.final
cdef class Switches:
    cdef Arena arena
    cdef EventQueue queue
    cdef Fabric fabric
    cdef Switch** table  # Indexed by id. Each is built when a packet first needs it.
    cdef const int64_t[:, ::1] entrances  # On an edge list: the port at each link's far end.
    cdef int64_t cycle_ps, flit_bytes, injection_ps
    cdef int32_t channels, buffer_flits, host_port, local_port

    def __cinit__(self, Engine engine, settings):
        link = settings.link
        self.arena, self.queue, self.fabric = engine.arena, engine.queue, engine.fabric
        cdef Py_ssize_t first = engine.first if engine.first > HOST else -len(settings.host_nodes)
        self.table = <Switch**>self.arena.allocate((engine.last - first) * sizeof(Switch*)) - first
        if self.fabric.router.has_table:
            self.entrances = entrances(settings.fabric)
        self.cycle_ps, self.flit_bytes = link.flit_ps, link.flit_bytes
        self.injection_ps = duration(period_of(link.injection_byte_ps), self.flit_bytes)
        self.channels, self.buffer_flits = link.virtual_channels, link.buffer_flits
        self.host_port = link_ports(settings.fabric)
        self.local_port = self.host_port + 1

    cdef inline Switch* at(self, int32_t id) except NULL:
        if self.table[id] == NULL:
            self.table[id] = self.build(id)
        return self.table[id]

    cdef Switch* build(self, int32_t id) except NULL:
        cdef int32_t ports = self.local_port + 1, count = ports * self.channels, port, number
        cdef Switch* switch = <Switch*>self.arena.allocate(sizeof(Switch))
        cdef Inlet* inlet
        switch.id, switch.next_cycle = id, END_OF_TIME
        switch.occupied = <Inlet**>self.arena.allocate(count * sizeof(Inlet*))
        switch.inlets = <Inlet*>self.arena.allocate(count * sizeof(Inlet))
        switch.outlets = <Outlet*>self.arena.allocate((count + self.channels) * sizeof(Outlet))
        switch.gates = <Gate*>self.arena.allocate((ports + 1) * sizeof(Gate))
        for number in range(count):
            inlet = &switch.inlets[number]
            inlet.switch, inlet.channel, inlet.port = switch, number, number // self.channels
            inlet.arrivals = self.new_queue(0)
        for port in range(ports + 1):
            if port >= self.host_port or (id > HOST and port < self.fabric.degree):
                self.build_gate(switch, port)
        for number in range(count - self.channels, count):
            connect(&switch.outlets[number + self.channels], &switch.inlets[number])
        switch.injecting = &switch.outlets[count + self.channels - 1]
        return switch

    cdef int build_gate(self, Switch* switch, int32_t port) except -1:
        cdef Gate* gate = &switch.gates[port]
        cdef Outlet* outlet
        cdef int32_t channel
        gate.port, gate.outlets = port, &switch.outlets[port * self.channels]
        gate.free_channels = (<uint64_t>1 << self.channels) - 1
        if port < self.local_port:
            gate.link = self.link_at(switch.id, port)
            gate.flit_ps = duration(gate.link.byte_period, self.flit_bytes)
            gate.latency_cycles = self.cycle_at(gate.link.latency_ps)
        else:
            gate.link = &switch.local_links[port - self.local_port]
            gate.latency_cycles = LOCAL_CYCLES
            gate.flit_ps = self.injection_ps if port > self.local_port and switch.id > HOST else 0
        for channel in range(self.channels):
            outlet = &gate.outlets[channel]
            outlet.switch, outlet.gate, outlet.bit = switch, gate, 1u << channel
            outlet.channel, outlet.credits = outlet - switch.outlets, self.new_queue(1)
        return 0

    cdef inline Link* link_at(self, int32_t id, int32_t port) noexcept:
        if port < self.host_port:
            return &self.fabric.links[self.fabric.first_link_of(id) + port]
        return &self.fabric.links[2 * self.fabric.exits[id] + 1 if id > HOST else 2 * (HOST - id)]

    cdef Address far_end(self, const Outlet* outlet) noexcept:
        cdef int32_t id = outlet.switch.id, port = outlet.gate.port
        cdef Address end = Address(outlet.gate.link.target, outlet.channel)
        if end.id == HOST:
            end.id -= self.fabric.exits[id]
        elif port < self.host_port and self.fabric.router.has_table:
            end.channel += (self.entrances[id, port] - port) * self.channels
        return end

    cdef Cycles new_queue(self, bint full) except *:
        cdef uint32_t size = 1u << (63 - leading_zeros(2 * self.buffer_flits - 1))
        cdef int64_t* ring = <int64_t*>self.arena.allocate(size * sizeof(int64_t))
        return Cycles(ring, size - 1, self.buffer_flits * full, 0)

    cdef inline int64_t cycle_at(self, int64_t time) noexcept:
        """The first cycle that does not start before a time."""
        return (time + self.cycle_ps - 1) // self.cycle_ps

    cdef inline int wake(self, Switch* switch, int64_t cycle) except -1:
        """Run a switch by this cycle. A run for which nothing is due changes nothing."""
        if cycle < switch.next_cycle:
            switch.next_cycle = cycle
            self.queue.schedule(
                cycle * self.cycle_ps, order_of(LINKS, LAST_SOURCE, 0, CYCLE), max(switch.id, HOST)
            ).target = switch.id
        return 0

    cdef inline int64_t transmit(self, Outlet* outlet, int64_t cycle) except -1:
        """Spend a credit and the link's time on a flit. Returns when the flit arrives."""
        cdef Gate* gate = outlet.gate
        outlet.credits.taken += 1
        gate.link.busy_ps += gate.flit_ps
        if gate.flit_ps <= self.cycle_ps:
            return cycle + 1 + gate.latency_cycles
        return self.hold(gate, cycle, gate.flit_ps) + gate.latency_cycles

    cdef int64_t hold(self, Gate* gate, int64_t cycle, int64_t time_ps) except -1:
        """Keep a link for a time that need not be whole cycles. Returns the cycle after it."""
        gate.link.free_at = max(gate.link.free_at, cycle * self.cycle_ps) + time_ps
        if gate.link.free_at >= END_OF_TIME:
            out_of_time()
        gate.free_cycle = gate.link.free_at // self.cycle_ps
        return self.cycle_at(gate.link.free_at)

    cdef inline int send_flit(self, Outlet* outlet, int64_t arrival, Worm* head) except -1:
        if outlet.downstream == NULL:
            return self.send_far(outlet, arrival, head)
        return self.receive_flit(outlet.downstream, arrival, head)

    cdef int send_far(self, Outlet* outlet, int64_t arrival, Worm* head) except -1:
        """Send a flit to another rank, or the first of a channel to a switch of this one."""
        cdef Address end = self.far_end(outlet)
        if outlet.gate.link.rank < 0:
            connect(outlet, &self.at(end.id).inlets[end.channel])
            return self.receive_flit(outlet.downstream, arrival, head)
        if head != NULL:
            head.sender = Address(outlet.switch.id, outlet.channel)
            head.credit_cycles = credit_cycles(outlet)
        return self.export(FLIT, end, arrival, head)

    cdef inline int receive_flit(self, Inlet* inlet, int64_t arrival, Worm* head) except -1:
        cdef bint was_empty = is_empty(&inlet.arrivals)
        add_cycle(&inlet.arrivals, arrival)
        if head != NULL:
            enqueue(&inlet.worms, &head.header)
        if not was_empty:
            return 0
        if inlet.outlet == NULL:
            occupy_inlet(inlet)
            inlet.due = arrival
        else:
            inlet.due = flit_and_credit(inlet)
        return self.wake(inlet.switch, inlet.due)

    cdef inline int send_credit(self, Inlet* inlet, int64_t cycle) except -1:
        if inlet.upstream == NULL:
            return self.export(CREDIT, inlet.sender, cycle + inlet.credit_cycles, NULL)
        return self.receive_credit(inlet.upstream, cycle + inlet.credit_cycles)

    cdef inline int receive_credit(self, Outlet* outlet, int64_t cycle) except -1:
        cdef bint was_empty = is_empty(&outlet.credits)
        add_cycle(&outlet.credits, cycle)
        if was_empty and outlet.owner != NULL:
            outlet.owner.due = flit_and_credit(outlet.owner)
            self.wake(outlet.switch, outlet.owner.due)
        elif outlet.watched:
            self.wake(outlet.switch, drained_at(outlet, self.buffer_flits))
        return 0

    cdef int export(self, EventKind kind, Address end, int64_t cycle, Worm* head) except -1:
        """Between ranks, a flit or a credit is an event, whose account names the channel."""
        cdef int32_t node = max(end.id, HOST)
        cdef Event* event = self.fabric.schedule(
            cycle * self.cycle_ps,
            order_of(DELIVERIES, HOST, 0, kind),
            node,
            self.fabric.border.owner(node),
            <Message*>head,
        )
        event.target, event.account = end.id, end.channel
        return 0

    cdef int admit(self, const Event* event) except -1:
        cdef Switch* switch = self.at(event.target)
        cdef int64_t cycle = event.time // self.cycle_ps
        cdef int32_t channel = event.account
        cdef Worm* head = <Worm*>event.message
        if kind_of(event) == CREDIT:
            return self.receive_credit(&switch.outlets[channel], cycle)
        cdef Inlet* inlet = &switch.inlets[channel]
        if head != NULL:
            inlet.sender, inlet.credit_cycles = head.sender, head.credit_cycles
        return self.receive_flit(inlet, cycle, head)


cdef inline int64_t credit_cycles(const Outlet* outlet) noexcept:
    return 1 + outlet.gate.latency_cycles


cdef inline void connect(Outlet* outlet, Inlet* inlet) noexcept:
    outlet.downstream, inlet.upstream, inlet.credit_cycles = inlet, outlet, credit_cycles(outlet)
