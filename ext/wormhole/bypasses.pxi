# How worms go round faults, without a turn that could close a circle of waits.
#
# A worm whose next link is cut leaves the fabric where it is, and that node injects it again. From
# then on it follows a shortest way in straight legs, and is taken in at the end of each. So every
# leg is a route of dimension order, and the ejection port, at which it ends, never refuses a flit.

@cython.final
cdef class Bypasses:
    cdef Damage damage
    cdef Fabric fabric

    def __cinit__(self, Engine engine):
        self.damage, self.fabric = engine.damage, engine.fabric

    cdef int check_entry(self, const Worm* worm, int32_t node, int64_t now) except -1:
        """Fail if a packet enters the fabric at a dead node."""
        if node > HOST:
            return self.damage.check_sender(node, now) if node == worm.header.source else 0
        if self.damage.is_dead(self.damage.host_nodes[0], now):
            self.damage.lose(&worm.header, HOST, worm.target, now)
        return 0

    cdef bint is_blocked(self, Inlet* inlet, int32_t node, int64_t now) noexcept:
        """Whether the link of dimension order is cut. Others that are cut cease to be choices."""
        cdef int port
        for port in range(self.fabric.degree if inlet.adaptive_ports else 0):
            if self.damage.cut_ps[node, port] <= now:
                inlet.adaptive_ports &= ~(1u << port)
        return self.damage.cut_ps[node, inlet.out_port] <= now

    cdef int take_in(self, Worm* worm, int32_t node, int64_t now) except -1:
        """Deal with a worm that has been ejected. Returns False if it has simply arrived."""
        cdef Message* header = &worm.header
        cdef bint is_shared = header.purpose == SHARED_BLOCK
        worm.is_astray = False
        if node == worm.target and not self.damage.is_dead(node, now):
            return False
        cdef int hops = self.damage.search(node, worm.target, now)
        if hops:
            self.aim_leg(worm, node, hops)
        elif not is_shared or self.fabric.vertices[header.target].is_receiver:
            self.damage.lose(header, node, worm.target, now)
            self.fabric.pool.give_back(header)
            return True
        # Without a way, this node makes the copies of a shared block in the other's place.
        hand_over(self.fabric.queue, node, header, now)
        return True

    cdef void aim_leg(self, Worm* worm, int32_t node, int hops) noexcept:
        """Go straight along the way that was found, as far as no other route is as short."""
        cdef const int32_t* way = self.damage.way
        cdef Router router = self.fabric.router
        cdef int ports[MAX_PORTS]
        cdef int end = hops - 1
        worm.first_leg, worm.port, worm.is_astray = False, -1, True
        if way[end] == HOST:
            worm.waypoint = node
            return
        while end and way[end - 1] != HOST and not router.has_table:
            if router.minimal_ports(node, way[end - 1], 0, ports) > 1:
                break
            if self.damage.neighbours[way[end], ports[0]] != way[end - 1]:
                break
            if self.damage.neighbours[node, ports[0]] != way[hops - 1]:
                break
            end -= 1
        worm.waypoint = way[end]

    cdef inline bint ends_leg(self, const Worm* worm, int32_t node) noexcept:
        """Whether a worm is to be taken in here. One for the host goes on from the host's node."""
        if not worm.is_astray or node != worm.waypoint:
            return False
        return worm.target != HOST or node != self.damage.host_nodes[0]
