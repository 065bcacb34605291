# Wormhole switching: what a switch does in one cycle.
#
# A head flit is routed, is granted a virtual channel of the next link, and then competes for the
# crossing, as the rest of its packet does. A switch is run only in cycles for which it has work.

@cython.final
cdef class Wormhole:
    cdef Switches switches
    cdef Terminals terminals
    cdef WormRoutes routes
    cdef Bypasses bypasses
    cdef Retries retries
    cdef Account* accounts
    cdef ChannelAllocator allocator
    cdef Contest outputs, inputs
    cdef int64_t routing_cycles, allocation_cycles, traversal_cycles

    def __cinit__(self, Engine engine, settings):
        self.switches = Switches(engine, settings)
        self.routes = WormRoutes(engine.fabric.router, settings)
        self.terminals = Terminals(engine, self.switches, settings.link)
        self.bypasses, self.retries = self.terminals.bypasses, engine.retries
        self.accounts = engine.accounts
        # Winning the crossing takes a cycle. A faster router does the other stages in that one.
        cdef int64_t spare = settings.link.router_cycles - 1
        self.routing_cycles, self.allocation_cycles = spare >= 3, spare >= 2
        self.traversal_cycles = spare - self.routing_cycles - self.allocation_cycles

    cdef int handle(self, const Event* event) except -1:
        if kind_of(event) == HAND_OVER:
            return self.terminals.accept(event.node, event.message, event.time)
        if kind_of(event) != CYCLE:
            return self.switches.admit(event)
        cdef Switch* switch = self.switches.table[event.target]
        cdef int64_t cycle = switch.next_cycle, following = END_OF_TIME
        if cycle == END_OF_TIME or cycle * self.switches.cycle_ps != event.time:
            return 0  # It was woken earlier, and has planned anew.
        if switch.occupied_count:
            following = self.run(switch, cycle)
        if is_injecting(switch):
            following = min(following, self.terminals.inject(switch, cycle))
        switch.next_cycle = END_OF_TIME
        return self.switches.wake(switch, following)

    cdef inline int64_t run(self, Switch* switch, int64_t cycle) except -1:
        """Move the flits that can move. Returns the next cycle in which one may."""
        cdef int64_t following = END_OF_TIME
        cdef Inlet* inlet
        cdef int32_t number
        for number in range(switch.occupied_count):
            inlet = switch.occupied[number]
            if inlet.due > cycle:
                following = min(following, inlet.due)
            elif inlet.outlet == NULL:
                following = min(following, self.seek_channel(switch, inlet, cycle))
            elif inlet.outlet.gate.free_cycle > cycle:
                following = min(following, inlet.outlet.gate.free_cycle)
            else:
                request_crossing(&self.outputs, switch.gates, inlet)
        if self.allocator.count:
            following = cycle + 1
            self.grant_channels(switch, cycle)
        if self.outputs.ports:
            accept_grants(&self.outputs, switch.gates, &self.inputs)
            while self.inputs.ports:
                self.cross(switch, next_winner(&self.inputs), cycle)
            return cycle + 1 if switch.occupied_count else END_OF_TIME
        return following

    cdef inline int64_t seek_channel(self, Switch* switch, Inlet* inlet, int64_t cycle) noexcept:
        """Returns when to try again, unless a channel is set free before."""
        cdef int64_t retry = END_OF_TIME
        if inlet.flits_left == 0:
            self.route(max(switch.id, HOST), inlet)
            if self.bypasses is not None:
                self.avoid_faults(switch.id, inlet, cycle * self.switches.cycle_ps)
            if self.routing_cycles:
                inlet.due = cycle + self.routing_cycles
                return inlet.due
        if inlet.adaptive_ports:
            retry = self.seek_adaptively(switch, inlet, cycle)
            if retry <= cycle:
                return cycle + 1
        request_channels(&self.allocator, inlet, &switch.gates[inlet.out_port], inlet.out_channels)
        return retry

    cdef void route(self, int32_t node, Inlet* inlet) noexcept:
        cdef Worm* worm = <Worm*>inlet.worms.first
        inlet.flits_left, inlet.head_waits, inlet.adaptive_ports = worm.flits, True, 0
        inlet.out_channels = self.routes.all_channels
        if worm.first_leg and node == worm.waypoint:
            worm.first_leg, worm.port = False, -1
            worm.waypoint = worm.target
        if node == worm.target and not worm.first_leg:
            inlet.out_port = self.switches.local_port
        elif node == HOST or node == worm.waypoint:
            inlet.out_port = self.switches.host_port
        else:
            self.routes.route(inlet, worm, node)

    cdef void avoid_faults(self, int32_t node, Inlet* inlet, int64_t now) noexcept:
        if self.bypasses.ends_leg(<Worm*>inlet.worms.first, node) or (
            inlet.out_port < self.switches.host_port and self.bypasses.is_blocked(inlet, node, now)
        ):
            inlet.out_port, inlet.out_channels = self.switches.local_port, self.routes.all_channels
            inlet.adaptive_ports = 0

    cdef int64_t seek_adaptively(self, Switch* switch, Inlet* inlet, int64_t cycle) noexcept:
        """Ask for the empty channels of the port that has most. Returns when the first is empty.

        A packet must not queue behind another in such a channel, out of reach of its escape.
        """
        cdef uint32_t ports = inlet.adaptive_ports, channels, empty, best = 0
        cdef int64_t earliest = END_OF_TIME, drained
        cdef Gate* gate
        cdef Gate* best_gate = switch.gates
        cdef Outlet* outlet
        while ports:
            gate, ports = &switch.gates[trailing_zeros(ports)], ports & ports - 1
            channels, empty = gate.free_channels & self.routes.adaptive_channels, 0
            while channels:
                outlet, channels = &gate.outlets[trailing_zeros(channels)], channels & channels - 1
                outlet.watched, drained = True, drained_at(outlet, self.switches.buffer_flits)
                earliest = min(earliest, drained)
                empty |= outlet.bit * (drained <= cycle)
            if count_ones(empty) > count_ones(best):
                best, best_gate = empty, gate
        request_channels(&self.allocator, inlet, best_gate, best)
        return earliest

    cdef void grant_channels(self, Switch* switch, int64_t cycle) noexcept:
        cdef Outlet* outlet
        cdef int number
        for number in range(allocate_channels(&self.allocator)):
            outlet = self.allocator.wanted[number]
            outlet.owner.due = max(flit_and_credit(outlet.owner), cycle + self.allocation_cycles)
            if max(outlet.owner.due, outlet.gate.free_cycle) <= cycle:
                request_crossing(&self.outputs, switch.gates, outlet.owner)

    cdef inline int cross(self, Switch* switch, Inlet* inlet, int64_t cycle) except -1:
        """Take an inlet's first flit through the switch and on to its link."""
        cdef Outlet* outlet = inlet.outlet
        cdef Worm* worm = <Worm*>inlet.worms.first
        cdef int32_t local_port = self.switches.local_port
        cdef int64_t arrival = self.switches.transmit(outlet, cycle) + self.traversal_cycles
        if self.switches.fabric.recorder is not None and outlet.gate.port != local_port:
            self.switches.fabric.recorder.flit(inlet, cycle * self.switches.cycle_ps)
        pass_turns(switch.gates, inlet)
        inlet.arrivals.taken += 1
        inlet.flits_left -= 1
        self.switches.send_credit(inlet, cycle)
        if outlet.gate.port == local_port:
            add_cycle(&outlet.credits, arrival + credit_cycles(outlet))
            if inlet.flits_left == 0:
                inlet.worms.first = worm.header.next
                self.terminals.eject(worm, max(switch.id, HOST), arrival)
        elif inlet.head_waits:
            inlet.worms.first, inlet.head_waits = worm.header.next, False
            self.count(outlet.gate.link, worm)
            if self.retries is not None:
                arrival += self.retry(outlet.gate, worm, cycle)
            self.switches.send_flit(outlet, arrival, worm)
        else:
            self.switches.send_flit(outlet, arrival, NULL)
        if inlet.flits_left:
            inlet.due = flit_and_credit(inlet)
        else:
            self.release(inlet)
        return 0

    cdef int64_t retry(self, Gate* gate, const Worm* worm, int64_t cycle) except -1:
        """Hold a link for a packet's spoilt tries. Returns the cycles by which its head is late."""
        cdef int64_t wire_ps = duration(Period(gate.flit_ps, 1), worm.flits)
        cdef int64_t delay = self.switches.cycle_at(
            self.retries.delay_ps(gate.link, &worm.header, worm.wire_bytes, wire_ps)
        )
        if delay:
            self.switches.hold(gate, cycle + 1, delay * self.switches.cycle_ps)
        return delay

    cdef inline void release(self, Inlet* inlet) noexcept:
        inlet.outlet.gate.free_channels |= inlet.outlet.bit
        inlet.outlet.owner, inlet.outlet = NULL, NULL
        inlet.due = first_of(&inlet.arrivals)
        if inlet.due == END_OF_TIME:
            vacate_inlet(inlet)

    cdef inline void count(self, Link* link, const Worm* worm) noexcept:
        link.packets += 1
        link.bytes += worm.wire_bytes
        self.accounts[worm.header.account].packet_hops += 1
        self.accounts[worm.header.account].wire_bytes += worm.wire_bytes
