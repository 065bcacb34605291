# Keeping ranks in step. They meet, and each then runs as far as no other can have news for it.
#
# A meeting has a round for each bit of the rank count, in which every rank swaps one parcel. It
# carries the packets and the times together, and those for a more distant rank are passed on.

cdef inline double seconds() noexcept:
    cdef timespec now
    clock_gettime(CLOCK_MONOTONIC, &now)
    return now.tv_sec + 1e-9 * now.tv_nsec


cdef inline void merge_times(Times* own, const Times* heard) noexcept:
    """Hearing of a rank twice changes nothing."""
    if heard.starter == own.starter:
        own.second_start = min(own.second_start, heard.second_start)
    elif heard.start < own.start:
        own.second_start = min(own.start, heard.second_start)
        own.start, own.starter = heard.start, heard.starter
    else:
        own.second_start = min(own.second_start, heard.start)
    own.failure = min(own.failure, heard.failure)
    own.deferred_end = min(own.deferred_end, heard.deferred_end)


@cython.final
cdef class Windows:
    """`crossing_ps` is the least time that a packet of this run takes over a plain link."""

    cdef Engine engine
    cdef Border border
    cdef object swap
    cdef list received
    cdef int64_t horizon
    cdef readonly bint are_over  # No rank has an event left in time, or a failure is certain.
    cdef readonly int64_t start, count
    cdef readonly double waiting_s

    def __cinit__(self, Engine engine, ranks, crossing_ps):
        self.engine, self.border = engine, engine.border
        self.border.open(ranks.first_rounds)
        self.swap = ranks.swap if ranks.round_count else None
        self.received = [None] * ranks.round_count
        if engine.fabric.dispatcher is None:  # It announces messages one bucket ahead.
            self.border.lookahead_ps = max(self.border.lookahead_ps, min(crossing_ps, 2**50))
        # Buckets are run whole, so this is the first time at which all rank counts can stop.
        self.horizon = (engine.interpreter.max_time_ps | (1LL << engine.queue.width_bits) - 1) + 1

    def run(self, int64_t failure):
        """Run a stretch of windows in which no SimPy process takes part."""
        cdef Engine engine = self.engine
        cdef int64_t end
        engine.queue.effort = 0
        while engine.queue.effort <= EFFORT_AT_A_STRETCH:
            end = self.meet(END_OF_TIME, failure)
            if self.are_over:
                break
            engine.run_buckets(end)
            engine.queue.effort += EFFORT_OF_A_MEETING

    cpdef int64_t meet(self, int64_t next_in_simpy, int64_t failure) except -1:
        """Exchange packets with the other ranks. Returns the time that this one may run to."""
        cdef Engine engine = self.engine
        cdef int64_t outgoing = self.border.earliest
        cdef Times times = Times(
            start=min(engine.queue.earliest(), outgoing, next_in_simpy),
            starter=self.border.rank,
            second_start=END_OF_TIME,
            failure=failure if engine.nodes.trap is None else min(failure, engine.nodes.trap[0]),
            deferred_end=engine.interpreter.earliest_deferred(),
        )
        self.exchange(&times)
        if engine.damage is not None and times.start < END_OF_TIME:
            engine.damage.check_deaths(min(times.start, engine.interpreter.max_time_ps + 1))
        self.are_over = times.start >= self.horizon or times.failure < times.start
        for parcel in self.received:
            self.border.admit(cover_of(parcel), engine.queue.limit)
        if self.are_over:
            return 0
        self.start = times.start
        if not self.received:
            return self.horizon
        self.count += 1
        # A rank's own events cannot bring it news until one of its packets has crossed, and then
        # the engine ends the window. SimPy's processes would run on past that.
        if times.starter == self.border.rank and not engine.in_order:
            times.start = min(times.second_start, outgoing)
        cdef int64_t end = min(engine.window_end(times.start), self.horizon)
        if times.deferred_end < end:
            engine.interpreter.catch_up()
        return end

    cdef int exchange(self, Times* times) except -1:
        cdef Py_ssize_t number, rounds = len(self.received)
        cdef Cover* own
        cdef double began = seconds()
        for number in range(rounds):
            own = close_parcel(&self.border.outboxes[number])
            own.times = times[0]
            self.border.sent_bytes += own.size
            parcel = self.swap(number, PyMemoryView_FromMemory(<char*>own, own.size, PyBUF_READ))
            self.received[number] = parcel
            merge_times(times, &cover_of(parcel).times)
            if number + 1 < rounds:
                self.border.forward(cover_of(parcel))
        self.border.earliest = END_OF_TIME
        self.waiting_s += seconds() - began
        return 0


cdef inline const Cover* cover_of(bytearray parcel) noexcept:
    return <Cover*>PyByteArray_AS_STRING(parcel)
