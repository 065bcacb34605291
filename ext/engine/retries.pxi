# Links that spoil packets. The far end finds the error and asks for the packet again.

cdef struct Noise:
    uint64_t odds  # That a try is spoilt, out of 2^53.
    uint64_t key
    int64_t tries


@cython.final
cdef class Retries:
    cdef Fabric fabric
    cdef Noise* noises  # One for each link.
    cdef readonly int64_t count

    def __cinit__(self, Engine engine, wiring, uint64_t seed):
        cdef const double[::1] rates = wiring.error_rates
        cdef const int64_t[::1] sources = wiring.sources, targets = wiring.targets
        cdef uint64_t key
        self.fabric = engine.fabric
        self.noises = <Noise*>engine.arena.allocate(self.fabric.link_count * sizeof(Noise))
        for row in range(self.fabric.row_count):
            key = draw(draw(draw(seed, 2), sources[row]), targets[row])
            odds = <uint64_t>(rates[row] * 2.0**53)
            self.noises[self.fabric.link_of_row(row)] = Noise(odds, key, 0)

    cdef int64_t spoil(
        self, Link* link, const Message* header, int64_t wire_bytes, int64_t wire_ps
    ) noexcept:
        """Count the tries that fail before a packet gets across, and return their number.

        A link serves its packets in the same order on any ranks, so its own count keys the draws.
        """
        cdef Noise* noise = &self.noises[link - self.fabric.links]
        cdef uint64_t key = draw(noise.key, is_block(header))  # Loading counts on its own.
        cdef int64_t spoilt = 0
        while draw(key, noise.tries + spoilt) >> 11 < noise.odds:
            spoilt += 1
        noise.tries += spoilt + 1
        self.count += spoilt
        link.bytes += spoilt * wire_bytes
        link.busy_ps += spoilt * wire_ps
        self.fabric.accounts[header.account].wire_bytes += spoilt * wire_bytes
        return spoilt

    cdef inline int64_t delay_ps(
        self, Link* link, const Message* header, int64_t wire_bytes, int64_t wire_ps
    ) noexcept:
        """How long those tries hold the link. Each crosses it, and the request comes back."""
        cdef Period one_try = Period(wire_ps + 2 * link.latency_ps, 1)
        return duration(one_try, self.spoil(link, header, wire_bytes, wire_ps))
