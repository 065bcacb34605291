# Counter-based random numbers: a draw depends on its key alone, never on the order of events.

from libc.stdint cimport uint64_t


cdef inline uint64_t draw(uint64_t key, uint64_t counter) noexcept nogil:
    """The SplitMix64 number at a position of the stream with this key."""
    cdef uint64_t bits = key + (counter + 1) * 0x9E3779B97F4A7C15ULL
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBULL
    return bits ^ bits >> 31


cdef inline uint64_t node_key(uint64_t seed, uint64_t node) noexcept nogil:
    return draw(draw(seed, 0), node)
