# Where packets enter and leave a wormhole fabric: the injection and ejection ports.

@cython.final
cdef class Terminals:
    cdef Switches switches
    cdef Fabric fabric
    cdef Reassembly reassembly
    cdef Bypasses bypasses  # None without cut links and dead nodes.
    cdef bint valiant
    cdef int64_t setup_ps

    def __cinit__(self, Engine engine, Switches switches, link):
        self.switches, self.fabric, self.reassembly = switches, engine.fabric, engine.reassembly
        self.bypasses = None if engine.damage is None else Bypasses(engine)
        self.valiant, self.setup_ps = link.routing == "valiant", link.injection_setup_ps

    cdef int accept(self, int32_t node, Message* message, int64_t now) except -1:
        """Queue a node's message for injection, or its copies of a shared block's packet."""
        cdef const Vertex* vertex
        cdef int64_t child
        if node == HOST:
            node -= self.fabric.first_link(message) // 2
        cdef Switch* switch = self.switches.at(node)
        if message.purpose != SHARED_BLOCK or node <= HOST or is_astray(message):
            enqueue(&switch.waiting, message)
        else:
            vertex = &self.fabric.vertices[message.target]
            for child in range(vertex.first_child, vertex.end_of_children):
                copy = self.fabric.pool.compose(SHARED_BLOCK, HOST, child, message.size, 0)
                copy.number = message.number
                enqueue(&switch.waiting, copy)
            self.fabric.pool.give_back(message)
        return self.switches.wake(switch, self.switches.cycle_at(now))

    cdef inline int64_t inject(self, Switch* switch, int64_t cycle) except -1:
        """Inject a flit if possible. Returns the next cycle in which to try."""
        cdef Outlet* outlet = switch.injecting
        cdef Worm* head = NULL
        cdef int64_t due = outlet.gate.free_cycle
        if due <= cycle:
            due = first_of(&outlet.credits) if switch.flits_left else self.choose(switch, cycle)
        if due > cycle:
            return due
        if switch.flits_left == 0:
            outlet, head = switch.injecting, self.cut_packet(switch)
            switch.flits_left = head.flits
            if self.bypasses is not None and not head.is_astray:
                self.bypasses.check_entry(head, switch.id, cycle * self.switches.cycle_ps)
            if head.header.source == max(switch.id, HOST) and not head.is_astray:
                self.fabric.activity.count_bytes(
                    head.header.account, head.header.size, cycle * self.switches.cycle_ps
                )
        self.switches.receive_flit(outlet.downstream, self.switches.transmit(outlet, cycle), head)
        switch.flits_left -= 1
        if switch.flits_left == 0 and switch.id > HOST:
            self.fabric.stations[switch.id].outgoing_bytes -= switch.leaving_bytes
            if self.setup_ps:
                self.switches.hold(outlet.gate, cycle + 1, self.setup_ps)
        return cycle + 1

    cdef int64_t choose(self, Switch* switch, int64_t cycle) noexcept:
        """Move on to the next virtual channel that has room. Returns when the first of them has."""
        cdef int64_t due = END_OF_TIME
        cdef Outlet* outlet = switch.injecting
        cdef Outlet* first = outlet.gate.outlets
        for _ in range(self.switches.channels):
            outlet = outlet + 1 if outlet + 1 < first + self.switches.channels else first
            due = min(due, first_of(&outlet.credits))
            if due <= cycle:
                switch.injecting = outlet
                break
        return due

    cdef Worm* cut_packet(self, Switch* switch) except NULL:
        cdef Message* message = switch.waiting.first
        if is_astray(message):
            switch.waiting.first, switch.leaving_bytes = message.next, 0
            return <Worm*>message
        cdef Worm* worm = <Worm*>self.fabric.pool.take(sizeof(Worm) - sizeof(Message))
        worm.header = message[0]
        worm.header.stored = sizeof(Worm) - sizeof(Message)
        worm.header.size = min(message.size - switch.sent_bytes, self.fabric.packet_bytes)
        worm.wire_bytes = max(worm.header.size + self.fabric.header_bytes, 1)
        worm.flits = (worm.wire_bytes - 1) // self.switches.flit_bytes + 1
        self.aim(worm, switch.id)
        message.number += 1
        switch.sent_bytes += worm.header.size
        switch.leaving_bytes = 0
        if switch.sent_bytes == message.size:
            switch.waiting.first, switch.sent_bytes = message.next, 0
            switch.leaving_bytes = message.size if message.purpose == DATA else 0
            self.fabric.pool.give_back(message)
        return worm

    cdef inline void aim(self, Worm* worm, int32_t origin) noexcept:
        cdef const Message* header = &worm.header
        worm.target, worm.port, worm.is_astray = header.target, -1, False
        if header.purpose == SHARED_BLOCK:
            worm.target = self.fabric.vertices[header.target].node
        worm.waypoint = worm.target
        worm.first_leg = self.valiant and is_between_nodes(header)
        if worm.first_leg:
            worm.waypoint = self.fabric.router.waypoint(header.source, header.number)
        elif worm.target == HOST:
            worm.waypoint = self.fabric.links[2 * self.fabric.exits[origin]].target

    cdef int eject(self, Worm* worm, int32_t node, int64_t arrival) except -1:
        """Take a packet whose tail reaches its node in the cycle `arrival`."""
        cdef int64_t time = arrival * self.switches.cycle_ps
        cdef Message* header = &worm.header
        cdef const Vertex* vertex
        if self.bypasses is not None and self.bypasses.take_in(worm, node, time):
            return 0
        if header.purpose == SHARED_BLOCK:
            # A worm that forked would hold one branch while it waits for another, and could
            # deadlock. So each node takes the packet in, and sends it anew to its children.
            vertex = &self.fabric.vertices[header.target]
            if vertex.first_child < vertex.end_of_children:
                return hand_over(self.fabric.queue, worm.target, header, time + self.setup_ps)
        if is_block(header):
            return self.fabric.arrive(header, time, -1)
        self.reassembly.add_packet(
            header.source, header.target, header.network, header.number, time
        )
        self.fabric.pool.give_back(header)
        return 0


cdef inline int hand_over(EventQueue queue, int32_t node, Message* message, int64_t time) except -1:
    queue.schedule(time, packet_order(message, HAND_OVER), node).message = message
    return 0


cdef inline bint is_astray(const Message* waiting) noexcept:
    """Whether this is a worm that was taken in at a fault. A message's header stores nothing."""
    return waiting.stored and (<const Worm*>waiting).is_astray


cdef inline bint is_injecting(const Switch* switch) noexcept:
    return switch.waiting.first != NULL or switch.flits_left != 0
