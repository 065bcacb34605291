# Dimension-order routes on grids and tori.

cdef struct Dimension:
    int32_t shift
    int32_t mask
    int32_t side
    int32_t up_port
    int32_t two_ways  # A side of two has one link, which serves both ways.


@cython.final
cdef class Router:
    """An address packs a node's coordinates into fields of bits, so that no route divides."""

    cdef uint32_t* addresses
    cdef Dimension dimension_of_bit[32]
    cdef bint wraps

    def __cinit__(self, Arena arena, topology):
        cdef int shift = 0, bit
        cdef Py_ssize_t node, stride, count = topology.count
        self.wraps = topology.wraps
        self.addresses = <uint32_t*>arena.allocate(count * sizeof(uint32_t))
        for number, side in enumerate(topology.sides):
            if side == 1:
                continue
            bits, stride = (side - 1).bit_length(), topology.strides[number]
            for bit in range(shift, shift + bits):
                self.dimension_of_bit[bit] = Dimension(
                    shift, 2**bits - 1, side, topology.ports.index((number, 1)), side > 2
                )
            for node in range(stride, stride * side):
                self.addresses[node] = self.addresses[node - stride] + (1u << shift)
            shift += bits

    cdef inline int port(self, int32_t node, int32_t target) noexcept:
        """The port by which a packet leaves a node that is not its target."""
        cdef uint32_t here = self.addresses[node], there = self.addresses[target]
        cdef Dimension* dimension = &self.dimension_of_bit[trailing_zeros(here ^ there)]
        cdef int32_t start = here >> dimension.shift & dimension.mask
        cdef int32_t gap = <int32_t>(there >> dimension.shift & dimension.mask) - start
        cdef int downwards = gap < 0
        if self.wraps:
            # Only a packet's first step in a dimension can be a tie, so `start` is the source's.
            downwards = 2 * (gap + downwards * dimension.side) + (start & 1) > dimension.side
        return dimension.up_port + (downwards & dimension.two_ways)
