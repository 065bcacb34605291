# Packets that cross to other ranks. A record is an event, then its message if it has one.

cdef struct Outbox:
    char* data
    size_t size
    size_t capacity


cdef inline size_t packed_size(const Message* message) noexcept:
    return (sizeof(Message) + message.stored + 7) & ~<size_t>7 if message != NULL else 0


@cython.final
cdef class Border:
    cdef EventQueue queue
    cdef MessagePool pool
    cdef Outbox* outboxes
    cdef int rank_count
    cdef int rank
    cdef const int64_t[::1] bounds  # Each rank's first node, and the end of the last rank's.
    cdef int64_t earliest

    def __cinit__(self, EventQueue queue, MessagePool pool, const int64_t[::1] bounds, int rank):
        self.queue, self.pool, self.bounds, self.rank = queue, pool, bounds, rank
        self.rank_count = bounds.shape[0] - 1
        self.outboxes = <Outbox*>calloc(self.rank_count, sizeof(Outbox))
        self.earliest = END_OF_TIME

    def __dealloc__(self):
        for rank in range(self.rank_count):
            free(self.outboxes[rank].data)
        free(self.outboxes)

    cdef int owner(self, int32_t node) noexcept:
        """A node's rank, or -1 if it is this one."""
        cdef int rank = 0
        while node >= self.bounds[rank + 1]:
            rank += 1
        return -1 if rank == self.rank else rank

    cdef Event* export(self, int rank, int64_t time, Message* message) except NULL:
        """Add a record for a rank, which takes the message over. The caller fills the event."""
        cdef Outbox* outbox = &self.outboxes[rank]
        cdef size_t start = outbox.size
        outbox.size += sizeof(Event) + packed_size(message)
        if outbox.size > outbox.capacity:
            outbox.data = <char*>resized(outbox.data, 2 * outbox.size)
            outbox.capacity = 2 * outbox.size
        if message != NULL:
            memcpy(outbox.data + start + sizeof(Event), message, sizeof(Message) + message.stored)
            self.pool.give_back(message)
        self.earliest = min(self.earliest, time)
        return <Event*>(outbox.data + start)

    def take_outgoing(self):
        """The records for each rank, since the last call, and the earliest time among them."""
        parcels, earliest = [], self.earliest
        for rank in range(self.rank_count):
            parcels.append(PyBytes_FromStringAndSize(
                self.outboxes[rank].data, self.outboxes[rank].size
            ))
            self.outboxes[rank].size = 0
        self.earliest = END_OF_TIME
        return parcels, earliest

    def admit(self, const unsigned char[::1] parcel):
        """Queue the records that another rank sent."""
        cdef Py_ssize_t position = 0
        cdef Event event
        cdef Message* packed
        while position < parcel.shape[0]:
            memcpy(&event, &parcel[position], sizeof(Event))
            position += sizeof(Event)
            if event.time < self.queue.limit:
                raise AssertionError(f"a packet for node {event.node} broke the lookahead")
            if event.message != NULL:
                packed = <Message*>&parcel[position]
                event.message = self.pool.take(packed.stored)
                memcpy(event.message, packed, sizeof(Message) + packed.stored)
                position += packed_size(packed)
            self.queue.schedule(event.time, event.order, event.node)[0] = event
