# How the dispatcher's packets go round faults.
#
# A packet's way is planned where it starts, and again whenever a fault has struck since. If its
# usual route is cut, it carries a shortest way with it. No plan loops, and only a new fault makes
# it plan anew, so every packet arrives or is found to have no way.

cdef enum:
    UNPLANNED = -1


cdef inline int32_t* detour_of(Packet* packet) noexcept:
    """The nodes that it has still to pass, last first. They follow it in its record."""
    return <int32_t*>(packet + 1)


@cython.final
cdef class Detours:
    cdef Dispatcher dispatcher
    cdef Fabric fabric
    cdef Damage damage

    def __cinit__(self, Engine engine, Dispatcher dispatcher):
        self.dispatcher, self.fabric, self.damage = dispatcher, engine.fabric, engine.damage

    cdef int send_on(self, Packet* packet, int32_t node, int64_t now) except -1:
        cdef Py_ssize_t link
        if packet.port >= 0 and not self.damage.check_sender(node, now):
            return self.drop(packet, now)
        if packet.epoch != self.damage.epoch_at(now):
            packet.epoch, packet.detour_hops = self.damage.epoch, 0
            if packet.waypoint != packet.header.target and not self.keeps_waypoint(packet, now):
                return self.skip_waypoint(packet, node, now)
            if not self.damage.is_whole(node, packet.waypoint, packet.header.network, now):
                return self.go_round(packet, node, now, may_adapt=self.dispatcher.adaptive)
        if packet.detour_hops:
            packet.detour_hops -= 1
            link = self.fabric.link_between(node, detour_of(packet)[packet.detour_hops])
        else:
            link = self.dispatcher.next_link(packet, node, now)
        if link < 0:
            return self.go_round(packet, node, now, may_adapt=False)
        cdef int64_t start = self.fabric.links[link].free_at
        if start >= self.damage.cut_of(node, link) and self.dispatcher.handshakes is None:
            return self.turn_back(packet, node, start)
        return self.dispatcher.transmit(packet, node, link, now)

    cdef inline int turn_back(self, Packet* packet, int32_t node, int64_t time) except -1:
        """Route a packet anew when its turn comes, since its link is cut by then."""
        return self.dispatcher.move(packet, time, LINKS, DISPATCH, node, -1)

    cdef int go_round(self, Packet* packet, int32_t node, int64_t now, bint may_adapt) except -1:
        cdef int hops = self.damage.search(node, packet.waypoint, now)
        if hops == 0:
            return self.give_up(packet, node, now)
        if may_adapt and is_between_nodes(&packet.header):
            if hops == self.damage.fewest_hops(node, packet.waypoint):
                return self.send_on(packet, node, now)
        cdef Packet* longer = self.dispatcher.copy_packet(packet, hops * sizeof(int32_t))
        self.fabric.pool.give_back(&packet.header)
        memcpy(detour_of(longer), self.damage.way, hops * sizeof(int32_t))
        longer.detour_hops = hops
        return self.send_on(longer, node, now)

    cdef int keeps_waypoint(self, const Packet* packet, int64_t now) except -1:
        """Whether there is a way on from it. The copy of a shared block ends there."""
        if packet.header.purpose == SHARED_BLOCK:
            return True
        return self.damage.has_way(packet.waypoint, packet.header.target, now)

    cdef int skip_waypoint(self, Packet* packet, int32_t node, int64_t now) except -1:
        packet.waypoint, packet.epoch = packet.header.target, UNPLANNED
        if node != packet.waypoint:
            return self.send_on(packet, node, now)
        # It was passing through its target. The deliveries of this instant are over.
        now = max(packet.tail_ps, now + 1)
        return self.dispatcher.move(packet, now, DELIVERIES, ADD_PACKET, node, -1)

    cdef int give_up(self, Packet* packet, int32_t node, int64_t now) except -1:
        """There is no way to the waypoint, which matters only if the packet is meant for it."""
        cdef Message* header = &packet.header
        if header.purpose != SHARED_BLOCK:
            if packet.waypoint != header.target:
                return self.skip_waypoint(packet, node, now)
        elif not self.fabric.vertices[header.target].is_receiver:
            self.dispatcher.leave_port(packet, now)
            return self.dispatcher.branch(packet, node, now)
        self.damage.lose(header, node, packet.waypoint, now)
        return self.drop(packet, now)

    cdef int drop(self, Packet* packet, int64_t now) except -1:
        self.dispatcher.leave_port(packet, now)
        self.fabric.pool.give_back(&packet.header)
        return 0

    cdef int keep_open(
        self, int32_t node, int32_t goal, int* ports, int count, int64_t now
    ) except -1:
        """Take from a list of ports those that are cut or lead to a dead end. Counts the rest."""
        cdef int kept = 0, number, port
        for number in range(count):
            port = ports[number]
            if self.damage.cut_ps[node, port] > now and (
                not self.damage.one_way
                or self.damage.has_way(self.damage.neighbours[node, port], goal, now)
            ):
                ports[kept], kept = port, kept + 1
        return kept
