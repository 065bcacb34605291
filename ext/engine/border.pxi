# Packets that cross to other ranks.
#
# A parcel is a `Cover`, and then records. A record is an event, then its message if it has one.

# What a rank has heard so far in a meeting.
cdef struct Times:
    int64_t start  # Of the earliest event of any rank,
    int64_t starter  # which is this rank.
    int64_t second_start  # Of the earliest event of the others.
    int64_t failure
    int64_t deferred_end


cdef struct Cover:
    int64_t size  # Of the whole parcel.
    Times times


cdef struct Outbox:
    char* data
    size_t size
    size_t capacity


cdef inline size_t packed_size(const Message* message) noexcept:
    return (sizeof(Message) + message.stored + 7) & ~<size_t>7 if message != NULL else 0


cdef inline size_t record_size(const Event* record) noexcept:
    return sizeof(Event) + (packed_size(<Message*>(record + 1)) if record.message != NULL else 0)


cdef inline char* extend(Outbox* outbox, size_t size) except NULL:
    outbox.size += size
    if outbox.size > outbox.capacity:
        outbox.data = <char*>resized(outbox.data, 2 * outbox.size)
        outbox.capacity = 2 * outbox.size
    return outbox.data + outbox.size - size


cdef inline Cover* close_parcel(Outbox* outbox) noexcept:
    """Empty an outbox. Its parcel lasts until the next record is added."""
    cdef Cover* parcel = <Cover*>outbox.data
    parcel.size, outbox.size = outbox.size, sizeof(Cover)
    return parcel


@cython.final
cdef class Border:
    cdef EventQueue queue
    cdef MessagePool pool
    cdef Outbox* outboxes  # One for each rank that this one hands parcels to.
    cdef Py_ssize_t outbox_count
    cdef const int64_t[::1] outbox_of_rank
    cdef const int32_t[::1] owners
    cdef int rank
    cdef int64_t earliest  # Of the records that have not left.
    cdef int64_t lookahead_ps  # Nothing takes less time to cross.
    cdef readonly int64_t sent_bytes

    def __cinit__(self, EventQueue queue, MessagePool pool, const int32_t[::1] owners, int rank):
        self.queue, self.pool, self.owners, self.rank = queue, pool, owners, rank
        self.earliest, self.lookahead_ps = END_OF_TIME, 1LL << queue.width_bits

    def __dealloc__(self):
        for number in range(self.outbox_count):
            free(self.outboxes[number].data)
        free(self.outboxes)

    cdef int open(self, outbox_of_rank) except -1:
        """Say in which outbox the records for each rank go, before there are any."""
        cdef Py_ssize_t count = max(outbox_of_rank) + 1
        self.outbox_of_rank = np.array(outbox_of_rank, np.int64)
        self.outboxes, self.outbox_count = <Outbox*>calloc(count, sizeof(Outbox)), count
        for number in range(count):
            extend(&self.outboxes[number], sizeof(Cover))
        return 0

    cdef inline int owner(self, int32_t node) noexcept:
        """A node's rank, or -1 if it is this one. The first has the host."""
        cdef int rank = self.owners[node] if node >= 0 else 0
        return -1 if rank == self.rank else rank

    cdef inline Event* add_record(self, int rank, size_t size) except NULL:
        return <Event*>extend(&self.outboxes[self.outbox_of_rank[rank]], size)

    cdef Event* export(self, int rank, int64_t time, Message* message) except NULL:
        """Add a record for a rank, which takes the message over. The caller fills the event."""
        cdef Event* record = self.add_record(rank, sizeof(Event) + packed_size(message))
        if message != NULL:
            memcpy(record + 1, message, sizeof(Message) + message.stored)
            self.pool.give_back(message)
        self.earliest = min(self.earliest, time)
        return record

    cdef int forward(self, const Cover* parcel) except -1:
        """Pass on the records that are for other ranks."""
        cdef const Event* record = <Event*>(parcel + 1)
        cdef int rank
        while <char*>record < <char*>parcel + parcel.size:
            rank = self.owner(record.node)
            if rank >= 0:
                memcpy(self.add_record(rank, record_size(record)), record, record_size(record))
            record = <Event*>(<char*>record + record_size(record))
        return 0

    cdef int admit(self, const Cover* parcel, int64_t earliest) except -1:
        """Queue the records that are for this rank. None may precede a time."""
        cdef const Event* record = <Event*>(parcel + 1)
        while <char*>record < <char*>parcel + parcel.size:
            if self.owner(record.node) < 0:
                if record.time < earliest:
                    raise AssertionError(f"a packet for node {record.node} broke the lookahead")
                self.unpack(record)
            record = <Event*>(<char*>record + record_size(record))
        return 0

    cdef inline int unpack(self, const Event* record) except -1:
        cdef const Message* packed = <Message*>(record + 1)
        cdef Event event = record[0]
        if event.message != NULL:
            event.message = self.pool.take(packed.stored)
            memcpy(event.message, packed, sizeof(Message) + packed.stored)
        self.queue.schedule(event.time, event.order, event.node)[0] = event
        return 0
