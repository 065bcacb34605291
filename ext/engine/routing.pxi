# Which way a packet goes: by coordinates on grids and tori, and by a table on an edge list.

cdef enum:
    CHARTED_NODES = 128  # Up to here, a chart of all first steps stays in the cache.


cdef struct Dimension:
    int32_t shift
    int32_t mask
    int32_t side
    int32_t up_port
    int32_t two_ways  # Not if links are one-way, nor on a side of two, which has one link.
    int32_t turning[2]  # For gaps above and below 0: twice the gap beyond which routes go down.
    int32_t padding


cdef inline int32_t coordinate(const Dimension* dimension, uint32_t address) noexcept:
    return address >> dimension.shift & dimension.mask


@cython.final
cdef class Router:
    """An address packs a node's coordinates into fields of bits, so that no route divides."""

    cdef uint32_t* addresses
    cdef uint8_t* chart  # NULL on a larger machine.
    cdef Dimension dimension_of_bit[32]
    cdef bint wraps
    cdef bint has_table
    cdef const int16_t[:, ::1] hops
    cdef const int64_t[:, ::1] neighbours
    cdef uint64_t count, key

    def __cinit__(self, Arena arena, topology, uint64_t seed):
        self.count, self.key = topology.count, draw(seed, 1)
        self.wraps, self.has_table = topology.wraps, not topology.is_regular
        if self.has_table:
            self.hops, self.neighbours = topology.hops, topology.links
        else:
            self.give_addresses(arena, topology)
        if self.count <= CHARTED_NODES:
            self.draw_chart(arena)

    cdef int give_addresses(self, Arena arena, topology) except -1:
        cdef int shift = 0, bit
        cdef Py_ssize_t node, stride
        self.addresses = <uint32_t*>arena.allocate(self.count * sizeof(uint32_t))
        for number, side in enumerate(topology.sides):
            if side == 1:
                continue
            bits, stride = (side - 1).bit_length(), topology.strides[number]
            up_port, two_ways = topology.ports.index((number, 1)), side > 2 and not topology.one_way
            reach = side if topology.wraps else 2 * side
            turning = [reach, -reach] if two_ways else [2 * side] * 2
            for bit in range(shift, shift + bits):
                self.dimension_of_bit[bit] = Dimension(
                    shift, 2**bits - 1, side, up_port, two_ways, turning, 0
                )
            for node in range(stride, stride * side):
                self.addresses[node] = self.addresses[node - stride] + (1u << shift)
            shift += bits
        return 0

    cdef int draw_chart(self, Arena arena) except -1:
        cdef uint8_t* chart = <uint8_t*>arena.allocate(self.count * CHARTED_NODES)
        cdef int32_t node, target
        for node in range(self.count):
            for target in range(self.count):
                if node != target:
                    chart[node * CHARTED_NODES + target] = self.port(node, target)
        self.chart = chart
        return 0

    cdef inline int port(self, int32_t node, int32_t target) noexcept:
        """The port by which dimension order leaves a node that is not the target."""
        if self.chart != NULL:
            return self.chart[node * CHARTED_NODES + target]
        if self.has_table:
            return self.nearer_port(node, target, 0)
        cdef uint32_t here = self.addresses[node], there = self.addresses[target]
        return self.port_along(&self.dimension_of_bit[trailing_zeros(here ^ there)], here, there)

    cdef inline int port_along(self, Dimension* dimension, uint32_t here, uint32_t there) noexcept:
        cdef int32_t start = coordinate(dimension, here)
        cdef int32_t gap = coordinate(dimension, there) - start
        # Only a packet's first step in a dimension can be a tie, so `start` is the source's.
        return dimension.up_port + (2 * gap + (start & 1) > dimension.turning[gap < 0])

    cdef int minimal_ports(self, int32_t node, int32_t target, int network, int* ports) noexcept:
        """List the ports that lead nearer to a target, dimension order's first, and count them.

        Network 1 is the mirror image of a one-way torus: downwards, and the last dimension first.
        """
        cdef int count = 0, port, bit
        if self.has_table:
            port = self.nearer_port(node, target, 0)
            while port >= 0:
                ports[count] = port
                count, port = count + 1, self.nearer_port(node, target, port + 1)
            return count
        cdef uint32_t here = self.addresses[node], there = self.addresses[target]
        cdef uint32_t left = here ^ there
        cdef Dimension* dimension
        cdef int32_t gap
        while left:
            bit = 63 - leading_zeros(left) if network else trailing_zeros(left)
            dimension = &self.dimension_of_bit[bit]
            left &= ~(<uint32_t>dimension.mask << dimension.shift)
            port = self.port_along(dimension, here, there) + (network & (dimension.side > 2))
            ports[count], count = port, count + 1
            gap = coordinate(dimension, there) - coordinate(dimension, here)
            if self.wraps and dimension.two_ways and 2 * max(gap, -gap) == dimension.side:
                ports[count], count = 2 * dimension.up_port + 1 - port, count + 1
        return count

    cdef inline int32_t waypoint(self, int32_t source, int64_t number) noexcept:
        """The random node by way of which Valiant's routing sends a source's packet."""
        return (draw(draw(self.key, source), number) >> 32) * self.count >> 32

    cdef int nearer_port(self, int32_t node, int32_t target, int first) noexcept:
        cdef int port
        for port in range(first, self.neighbours.shape[1]):
            if self.neighbours[node, port] < 0:
                break
            if self.hops[self.neighbours[node, port], target] < self.hops[node, target]:
                return port
        return -1


def spread(const int64_t[:, ::1] neighbours, const int64_t[::1] roots):
    """For each node: the fewest hops from a root, or -1, and which root is the first so near.

    A negative neighbour stands for no link.
    """
    table = np.full((2, neighbours.shape[0]), -1, np.int64)
    cdef int64_t[::1] hops = table[0], nearest = table[1], reached = np.empty_like(table[0])
    cdef Py_ssize_t done = 0, found = roots.shape[0], number, port, node, other
    for number in range(found):
        reached[number], hops[roots[number]], nearest[roots[number]] = roots[number], 0, number
    while done < found < neighbours.shape[0]:
        node, done = reached[done], done + 1
        for port in range(neighbours.shape[1]):
            other = neighbours[node, port]
            if other >= 0 and hops[other] < 0:
                hops[other], nearest[other] = hops[node] + 1, nearest[node]
                reached[found], found = other, found + 1
    return table
