# The event queue.
#
# Nothing that a node does reaches another within one lookahead. So time is cut into buckets no
# wider than that, and each bucket is run node by node, with a small heap for the node in hand.
# When Python takes part in a run, SimPy needs all events in order, and the heap holds them all.

# Within one instant: deliveries, then programs, then links.
cdef enum Phase:
    DELIVERIES
    PROGRAMS
    LINKS


cdef enum EventKind:
    DELIVER  # A message has reached its target.
    RESUME  # A program goes on.
    OFFER  # A node's next synthetic message is due.
    INJECT  # The next packet of a node's own messages is ready for a link.
    FORWARD  # A packet is ready at a node on its way.
    BRANCH  # A packet of a shared block is ready at a fork of its tree.
    ANNOUNCE  # A message's target learns that its packets will come.
    ADD_PACKET  # This and four more are the dispatcher's. A packet has reached its target.
    CUT_PACKET  # As INJECT.
    DISPATCH  # As FORWARD.
    END_PACKET  # A packet may have ended on a link that acknowledges.
    OPPOSE  # A link's return wire begins or ceases to carry data.
    CYCLE  # The rest are a wormhole router's. It has work in this cycle.
    HAND_OVER  # It gets a message to inject.
    FLIT  # From another rank.
    CREDIT


cdef struct Event:
    int64_t time
    uint64_t order
    Message* message  # A message travels with its last packet.
    Event* sibling  # The same node's next event in a bucket.
    int32_t node
    int32_t target
    int32_t wire_bytes
    int32_t account
    Py_ssize_t link  # The next one, if it is known.


cdef inline uint64_t order_of(Phase phase, int32_t source, int64_t number, EventKind kind) noexcept:
    """What breaks ties: facts of the model only. Two packets of one message never tie."""
    return <uint64_t>phase << 62 | <uint64_t>(source - HOST) << 39 | <uint64_t>number << 4 | kind


cdef inline int32_t source_in(uint64_t order) noexcept:
    return (order << 2 >> 41) + HOST


cdef inline int64_t number_in(uint64_t order) noexcept:
    return order << 25 >> 29


cdef inline EventKind kind_of(const Event* event) noexcept:
    return <EventKind>(event.order & 15)


cdef inline Phase phase_of(const Event* event) noexcept:
    return <Phase>(event.order >> 62)


cdef inline bint precedes(int64_t time, uint64_t order, const Event* other) noexcept:
    return (time < other.time) | ((time == other.time) & (order < other.order))


cdef struct Heap:
    Event* events
    size_t count
    size_t capacity


cdef inline Event* heap_insert(Heap* heap, int64_t time, uint64_t order) except NULL:
    """Make room for an event with this key, for the caller to fill."""
    cdef size_t hole = heap.count
    if hole == heap.capacity:
        heap.events = <Event*>resized(heap.events, (2 * hole + 64) * sizeof(Event))
        heap.capacity = 2 * hole + 64
    heap.count += 1
    while hole and precedes(time, order, &heap.events[(hole - 1) // 2]):
        heap.events[hole] = heap.events[(hole - 1) // 2]
        hole = (hole - 1) // 2
    return &heap.events[hole]


cdef inline void heap_pop(Heap* heap, Event* first) noexcept:
    cdef Event* events = heap.events
    cdef size_t hole = 0, child = 1
    first[0] = events[0]
    heap.count -= 1
    cdef Event* last = &events[heap.count]
    while child < heap.count:
        child += precedes(events[child + 1].time, events[child + 1].order, &events[child])
        if not precedes(events[child].time, events[child].order, last):
            break
        events[hole] = events[child]
        hole, child = child, 2 * child + 1
    events[hole] = last[0]


cdef enum:
    BUCKET_COUNT = 1024
    CHUNK_EVENTS = 64
    EFFORT_AT_A_STRETCH = 1 << 20  # Then Python gets a turn, for progress, failures and Ctrl-C.
    EFFORT_OF_A_MEETING = 1 << 7


# Buckets are lists of chunks, so that memory follows the number of pending events.
cdef struct Chunk:
    Chunk* next
    size_t count
    Event events[CHUNK_EVENTS]


@cython.final
cdef class EventQueue:
    cdef Arena arena
    cdef Heap current  # Events before the horizon.
    cdef Heap distant  # Events beyond the ring of buckets.
    cdef int64_t horizon  # The end of the open bucket.
    cdef int64_t limit  # Nothing may be done at or after this time.
    cdef int64_t cursor  # The number of the open bucket.
    cdef int64_t effort  # This computer's work since Python's last turn, roughly in events.
    cdef int width_bits
    cdef Chunk* buckets[BUCKET_COUNT]
    cdef uint64_t occupied[BUCKET_COUNT >> 6]
    cdef Chunk* unused

    def __cinit__(self, Arena arena, int64_t lookahead_ps, bint in_order):
        self.arena = arena
        self.width_bits = 63 - leading_zeros(lookahead_ps)
        self.cursor = -1
        self.horizon = END_OF_TIME if in_order else 0

    def __dealloc__(self):
        free(self.current.events)
        free(self.distant.events)

    cdef inline Event* schedule(self, int64_t time, uint64_t order, int32_t node) except NULL:
        """Add an event, whose other fields the caller fills before any further call."""
        cdef int64_t bucket = time >> self.width_bits
        cdef Event* event
        if time < self.horizon:
            event = heap_insert(&self.current, time, order)
        elif bucket - self.cursor < BUCKET_COUNT:
            event = self.append(bucket)
        else:
            if time >= END_OF_TIME:
                out_of_time()
            event = heap_insert(&self.distant, time, order)
        event.time, event.order, event.node = time, order, node
        return event

    cdef inline bint is_free_at(self, int64_t time) noexcept:
        """Whether any event of this time would be run next."""
        return time < self.limit and (self.current.count == 0 or time < self.current.events.time)

    cdef inline bint is_next(self, int64_t time, uint64_t order) noexcept:
        """Whether an event with this key would be run next, so that it need not be queued."""
        return time < self.limit and (
            self.current.count == 0 or precedes(time, order, self.current.events)
        )

    cdef inline Event* append(self, int64_t bucket) except NULL:
        cdef size_t slot = <size_t>bucket % BUCKET_COUNT
        cdef Chunk* chunk = self.buckets[slot]
        if chunk == NULL or chunk.count == CHUNK_EVENTS:
            if self.unused == NULL:
                self.unused = <Chunk*>self.arena.allocate(sizeof(Chunk))
            chunk, self.unused = self.unused, self.unused.next
            chunk.next, chunk.count = self.buckets[slot], 0
            self.buckets[slot] = chunk
            self.occupied[slot // 64] |= <uint64_t>1 << slot % 64
        chunk.count += 1
        return &chunk.events[chunk.count - 1]

    cdef inline int64_t earliest(self) noexcept:
        """A time that no pending event precedes: the first one's, or the start of its bucket."""
        if self.current.count:
            return self.current.events.time
        cdef int64_t time = self.distant.events.time if self.distant.count else END_OF_TIME
        cdef size_t bucket = self.cursor + 1, end = bucket + BUCKET_COUNT
        cdef uint64_t bits
        while bucket < end:
            bits = self.occupied[bucket % BUCKET_COUNT // 64] >> bucket % 64
            if bits:
                return min(time, <int64_t>(bucket + trailing_zeros(bits)) << self.width_bits)
            bucket += 64 - bucket % 64
        return time

    cdef inline Chunk* open_bucket(self, int64_t time) except NULL:
        """Move on to the bucket of the earliest time, and hand over its events."""
        self.cursor = time >> self.width_bits
        self.limit = self.horizon = (self.cursor + 1) << self.width_bits
        while self.distant.count and self.distant.events.time < self.horizon:
            heap_pop(&self.distant, self.append(self.cursor))
        cdef size_t slot = <size_t>self.cursor % BUCKET_COUNT
        cdef Chunk* chunks = self.buckets[slot]
        self.buckets[slot] = NULL
        self.occupied[slot // 64] &= ~(<uint64_t>1 << slot % 64)
        return chunks

    cdef inline void recycle(self, Chunk* chunks) noexcept:
        cdef Chunk* chunk
        while chunks != NULL:
            chunk, chunks = chunks, chunks.next
            chunk.next, self.unused = self.unused, chunk
