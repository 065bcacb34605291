# Routes under wormhole switching, and the virtual channels that keep them from deadlock.
#
# A packet holds channels while it waits for the next, so waits must never form a circle. Dimension
# order rules out all circles but those round a torus. There the channels are split into two
# classes, one for packets that cross the dateline between the last coordinate and the first. On an
# edge list, a packet's class is the number of hops that it has left.
#
# Valiant's routing has such classes for each of its two legs. Adaptive routing keeps one channel
# of each class as an escape in dimension order, and takes the others on any shortest way.

@cython.final
cdef class WormRoutes:
    cdef Router router
    cdef bint adaptive
    cdef uint32_t classes[2][MAX_CHANNELS]  # Sets of channels; the second row is a first leg's.
    cdef uint32_t all_channels, adaptive_channels
    cdef uint32_t downward_ports

    def __cinit__(self, Router router, settings):
        self.router = router
        self.adaptive = settings.link.routing == "adaptive"
        self.all_channels = self.adaptive_channels = 2**settings.link.virtual_channels - 1
        for leg, classes in enumerate(channel_classes(settings)):
            for number, channels in enumerate(classes):
                self.classes[leg][number] = sum([1 << channel for channel in channels])
                self.adaptive_channels &= ~self.classes[leg][number]
        for port, (_, step) in enumerate(settings.fabric.ports):
            self.downward_ports |= <uint32_t>(step < 0) << <int>port

    cdef inline void route(self, Inlet* inlet, Worm* worm, int32_t node) noexcept:
        """Find the ways on from a node that is not the packet's waypoint."""
        cdef int ports[MAX_PORTS]
        cdef int count = self.router.minimal_ports(node, worm.waypoint, worm.header.network, ports)
        cdef const uint32_t* classes = self.classes[worm.first_leg]
        for number in range(count * self.adaptive):
            inlet.adaptive_ports |= 1u << ports[number]
        inlet.out_port = ports[0]
        if self.router.has_table:
            inlet.out_channels = classes[self.router.hops[node, worm.waypoint] - 1]
        elif self.router.wraps:
            self.go_round(inlet, worm, node, classes)
        else:
            inlet.out_channels = classes[0]
        worm.port, worm.channels = inlet.out_port, inlet.out_channels

    cdef inline void go_round(
        self, Inlet* inlet, const Worm* worm, int32_t node, const uint32_t* classes
    ) noexcept:
        cdef uint32_t here = self.router.addresses[node]
        cdef uint32_t there = self.router.addresses[worm.waypoint]
        cdef int bit = trailing_zeros(here ^ there)
        if worm.header.network:
            bit = 63 - leading_zeros(here ^ there)
        cdef const Dimension* dimension = &self.router.dimension_of_bit[bit]
        cdef int32_t gap = coordinate(dimension, there) - coordinate(dimension, here)
        if dimension.two_ways and 2 * max(gap, -gap) == dimension.side:
            inlet.out_port = dimension.up_port + self.toss(worm, dimension.shift)
        if dimension.side == 2:
            inlet.out_channels = classes[0] | classes[1]
        elif inlet.out_port == worm.port and dimension.two_ways and not self.adaptive:
            # No shortest way passes both the dateline and the point opposite, so a packet can keep
            # its class to the end of the dimension. That spreads the load over both classes.
            inlet.out_channels = worm.channels
        else:
            inlet.out_channels = classes[(self.downward_ports >> inlet.out_port & 1) != (gap < 0)]

    cdef inline int toss(self, const Worm* worm, int bit) noexcept:
        """A random bit of a packet's. Half-way round, both ways then carry the same load."""
        return draw(draw(self.router.key, worm.header.source), worm.header.number) >> bit & 1
