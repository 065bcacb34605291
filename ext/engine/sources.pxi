# Synthetic traffic: messages that go straight to the fabric, by a pattern or from a list.
# A pattern's messages are drawn one at a time, so that memory does not grow with their number.

cdef struct Source:
    int64_t position  # The number of messages sent, or the next row of a replay.
    int64_t end
    uint64_t key
    int64_t partner
    int64_t gap_ps  # After the next message. It is drawn early, so that nothing waits for it.


@cython.final
cdef class Sources:
    cdef Fabric fabric
    cdef EventQueue queue
    cdef MessagePool pool
    cdef Source* table  # Indexed by node id.
    cdef int64_t others, size, slot_ps
    cdef double least_slots, slot_scale
    cdef uint64_t partner_odds  # Out of 2^32.
    cdef bint rotates, has_dead
    cdef const int64_t[::1] living, places  # If some nodes are dead: the rest, and where each is.
    cdef Damage damage
    cdef const int64_t[:, ::1] rows
    cdef int64_t[::1] delivered_ps

    def __cinit__(self, Engine engine):
        self.fabric, self.queue, self.pool = engine.fabric, engine.queue, engine.pool
        self.damage = engine.damage
        self.others = engine.nodes.count - 1
        self.table = <Source*>engine.per_node(sizeof(Source))

    def confine(self, living):
        """Keep a pattern's random targets to these nodes."""
        self.places = np.searchsorted(living, np.arange(self.others + 1))
        self.living, self.others, self.has_dead = living, len(living) - 1, True

    def start_pattern(
        self, const int64_t[::1] partners, double partner_share, bint rotates, int64_t messages,
        int64_t size, double mean_gap_ps, int64_t slot_ps, uint64_t seed,
    ):
        """Start this rank's nodes. Returns when the first of them stops sending.

        A node sends `partner_share` of its messages to its partner, and the rest to the other
        nodes: in turn if `rotates`, else at random. It never sends to itself, so with a share
        of 1 it may be silent, as one whose partner is negative always is.
        Gaps are whole slots of `slot_ps`.
        """
        cdef int64_t first_stop = END_OF_TIME, time, number
        cdef int32_t node
        self.size, self.rotates = size, rotates
        self.set_gaps(mean_gap_ps / slot_ps, slot_ps)
        self.partner_odds = <uint64_t>(partner_share * 2.0**32)
        for node in self.fabric.own_nodes:
            if partners[node] < 0 or partner_share == 1 and partners[node] == node:
                continue
            self.table[node] = Source(0, messages, node_key(seed, node), partners[node], 0)
            self.table[node].gap_ps = self.gap(node, 1)
            self.plan(node, self.gap(node, 0))
            time = 0
            for number in range(messages):
                time += self.gap(node, number)
            first_stop = min(first_stop, time)
            PyErr_CheckSignals()
        return first_stop

    def start_replay(self, rows, const int64_t[::1] starts, delivered_ps):
        """Rows of (time, target, bytes, network) are sorted by source and time.

        `starts` has each source's first. The rank that sees a message arrive writes its time to
        `delivered_ps`.
        """
        cdef int32_t node
        self.rows, self.delivered_ps = rows, delivered_ps
        self.fabric.sink.delivered_ps = &self.delivered_ps[0]
        for node in self.fabric.own_nodes:
            self.table[node] = Source(starts[node], starts[node + 1], 0, 0, 0)
            if starts[node] < starts[node + 1]:
                self.plan(node, self.rows[starts[node], 0])

    def measure_between(self, int64_t start_ps, int64_t end_ps):
        """Measure in batches, after one time and up to another."""
        open_window(&self.fabric.sink, start_ps, end_ps)

    def batches(self):
        """For each: the messages sent in it, their total latency, and the messages delivered."""
        cdef Batch* batch
        rows = []
        for number in range(BATCH_COUNT):
            batch = &self.fabric.sink.batches[number]
            rows.append((batch.sent, python_int(batch.latency_ps), batch.delivered))
        return rows

    @property
    def total_latency_ps(self):
        return python_int(self.fabric.sink.latency_ps)

    cdef void set_gaps(self, double mean_slots, int64_t slot_ps) noexcept:
        """An exponential number that is rounded down is geometric, and as free of memory."""
        self.slot_ps = slot_ps
        if slot_ps == 1:
            self.least_slots, self.slot_scale = 0.5, mean_slots
        elif mean_slots > 1:  # A coin is tossed in each slot.
            self.least_slots, self.slot_scale = 1, -1 / log1p(-1 / mean_slots)
        else:
            self.least_slots, self.slot_scale = 0, 1 / log1p(1 / mean_slots)

    cdef inline int plan(self, int32_t node, int64_t time) except -1:
        self.queue.schedule(time, order_of(PROGRAMS, node, 0, OFFER), node)
        return 0

    cdef inline int64_t gap(self, int32_t node, int64_t number) noexcept:
        """The random wait before a node's message of this number."""
        cdef int64_t bits = draw(self.table[node].key, 2 * number) >> 11
        return self.slot_ps * <int64_t>(
            self.least_slots - self.slot_scale * log((bits + 1) * 2.0**-53)
        )

    cdef inline int32_t target(self, int32_t node, int64_t number) noexcept:
        cdef Source* source = &self.table[node]
        cdef uint64_t bits = draw(source.key, 2 * number + 1)
        if <uint32_t>bits < self.partner_odds and source.partner != node:
            return source.partner
        cdef int64_t other = (self.places[node] if self.has_dead else node) + 1 + (
            number % self.others if self.rotates else <int64_t>((bits >> 32) * self.others >> 32)
        )
        other -= (other > self.others) * (self.others + 1)
        return self.living[other] if self.has_dead else other

    cdef inline int offer(self, int32_t node, int64_t now) except -1:
        cdef Source* source = &self.table[node]
        cdef int64_t row = source.position
        cdef bint replays = self.fabric.sink.delivered_ps != NULL
        cdef Message* message
        if replays:
            message = self.pool.compose(SYNTHETIC, node, self.rows[row, 1], self.rows[row, 2], 0)
            message.network = self.rows[row, 3]
            if self.damage is not None:  # A message to its own node meets no link.
                self.damage.check_sender(node, now)
        else:
            message = self.pool.compose(SYNTHETIC, node, self.target(node, row), self.size, 0)
        message.reference = row
        source.position += 1
        if source.position < source.end:
            self.plan(node, self.rows[row + 1, 0] if replays else now + source.gap_ps)
        self.fabric.send(message, now)
        if not replays:
            source.gap_ps = self.gap(node, row + 2)
        return 0
