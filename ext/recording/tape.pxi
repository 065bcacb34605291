# Where a run's records are kept: in a file, so that memory does not grow with their number.
#
# A track is the records of one node or link, in the order of time. That order does not depend on
# the ranks, so nothing is ever sorted. Each track fills a page, and full pages go to the tape.

cdef struct Record:
    int64_t start
    int64_t end
    int64_t message  # The source's count of its messages, and then the source in the low bits.
    int64_t subject  # An account, unless the track's role says otherwise.
    int64_t detail
    int kind


cdef struct Track:
    uint8_t* cursor
    uint8_t* limit  # No record of the page begins at or after it.
    int64_t end  # Of the page's last record.
    int64_t last_page  # Its place on the tape, or 0.


cdef struct PageHeader:
    int64_t distance  # Back to the track's previous page, or 0. Tapes can thus be joined.
    int64_t size


cdef enum:
    RECORD_FIELDS = 5
    RECORD_HEAD = 3  # The kind, and three bits for the length of each field.
    MOST_RECORD_BYTES = RECORD_HEAD + 8 * RECORD_FIELDS
    MOST_PAGE_BYTES = 4096
    MOST_STORED_BYTES = MOST_PAGE_BYTES + 2 * MOST_RECORD_BYTES  # With its header and overhang.
    OUTFLOW_BYTES = 1 << 18


@cython.final
cdef class Outflow:
    """Gathers bytes, and hands them to a function in large pieces."""

    cdef object take
    cdef uint8_t[::1] buffer
    cdef uint8_t* cursor
    cdef uint8_t* first
    cdef int64_t flushed

    def __cinit__(self, take):
        self.take, self.buffer = take, bytearray(OUTFLOW_BYTES + MOST_STORED_BYTES)
        self.cursor = self.first = &self.buffer[0]

    cdef inline uint8_t* room(self) except NULL:
        """The cursor, with space for a page. The caller moves it past what it writes."""
        if self.cursor - self.first >= OUTFLOW_BYTES:
            self.flush()
        return self.cursor

    cpdef int64_t position(self) noexcept:
        return self.flushed + (self.cursor - self.first)

    cpdef int flush(self) except -1:
        PyErr_CheckSignals()
        self.take(memoryview(self.buffer.base)[:self.cursor - self.first])
        self.flushed, self.cursor = self.position(), self.first
        return 0

    cpdef int write(self, bytes data) except -1:
        cdef Py_ssize_t start, size
        for start in range(0, len(data), <Py_ssize_t>MOST_PAGE_BYTES):
            size = min(len(data) - start, <Py_ssize_t>MOST_PAGE_BYTES)
            memcpy(self.room(), <char*>data + start, size)
            self.cursor += size
        return 0


@cython.final
cdef class Pages:
    """Appends records to tracks."""

    cdef Outflow tape
    cdef Arena arena
    cdef Py_ssize_t page_bytes

    def __cinit__(self, Outflow tape, Py_ssize_t track_count):
        self.tape, self.arena = tape, Arena()
        # All the open pages together should fit a processor's cache.
        self.page_bytes = min(max((1 << 22) // track_count, 256), <Py_ssize_t>MOST_PAGE_BYTES)
        tape.write(b"\0")  # No page is at 0.

    cdef inline int add(self, Track* track, Record record) except -1:
        if track.cursor >= track.limit:
            self.turn(track)
        track.cursor, track.end = put_record(track.cursor, track.end, record), record.end
        return 0

    cdef int turn(self, Track* track) except -1:
        if track.limit == NULL:
            track.limit = <uint8_t*>self.arena.allocate(self.page_bytes + MOST_RECORD_BYTES)
            track.limit += self.page_bytes
        else:
            self.store(track)
        track.cursor, track.end = track.limit - self.page_bytes, 0
        return 0

    cdef int store(self, Track* track) except -1:
        cdef uint8_t* page = track.limit - self.page_bytes
        cdef int64_t place = self.tape.position()
        cdef PageHeader header
        header.distance = place - track.last_page if track.last_page else 0
        header.size = track.cursor - page
        memcpy(self.tape.room(), &header, sizeof(header))
        memcpy(self.tape.cursor + sizeof(header), page, header.size)
        self.tape.cursor += sizeof(header) + header.size
        track.last_page = place
        return 0


cdef inline uint8_t* put_record(uint8_t* head, int64_t last_end, Record record) noexcept:
    """Store a record in as few bytes as it needs. It starts near the end of the last one."""
    cdef uint32_t lengths = 0
    cdef uint8_t* cursor = put_field(head + RECORD_HEAD, record.start ^ last_end, &lengths, 0)
    cursor = put_field(cursor, record.end - record.start, &lengths, 1)
    cursor = put_field(cursor, record.message, &lengths, 2)
    cursor = put_field(cursor, record.subject, &lengths, 3)
    cursor = put_field(cursor, record.detail, &lengths, 4)
    head[0], head[1], head[2] = record.kind, lengths, lengths >> 8
    return cursor


cdef inline uint8_t* put_field(uint8_t* cursor, uint64_t value, uint32_t* lengths, int n) noexcept:
    """Write all eight bytes, the lowest first, and keep those up to the highest that is not 0."""
    cdef int highest = (63 ^ leading_zeros(value | 1)) >> 3
    memcpy(cursor, &value, 8)
    lengths[0] |= highest << 3 * n
    return cursor + 1 + highest


cdef inline const uint8_t* get_record(
    const uint8_t* head, int64_t last_end, Record* record
) noexcept:
    cdef const uint8_t* cursor = head + RECORD_HEAD
    cdef uint32_t lengths = head[1] | head[2] << 8
    cdef uint64_t fields[RECORD_FIELDS]
    cdef int number, highest
    for number in range(RECORD_FIELDS):
        highest = lengths >> 3 * number & 7
        memcpy(&fields[number], cursor, 8)
        fields[number] &= ~<uint64_t>0 >> 56 - 8 * highest
        cursor += 1 + highest
    cdef int64_t start = fields[0] ^ last_end
    record[0] = Record(start, start + fields[1], fields[2], fields[3], fields[4], head[0])
    return cursor


# The fields of a record that never fall along a track, as its first three are numbered.
cdef enum Key:
    BY_START
    BY_END
    BY_MESSAGE


@cython.final
cdef class Reader:
    """Steps along a track in either direction. It begins before the first record.

    A record that it returns lasts until its next step.
    """

    cdef readonly int32_t role, node, target
    cdef int64_t latency_ps, lead_ps
    cdef int descriptor
    cdef int64_t* places  # Of the pages, the last first.
    cdef Py_ssize_t page_count, page, count, position
    cdef Record* records
    cdef readonly int64_t on_path[3]  # A link's wire, latency and stall times on the critical path.

    def __cinit__(self, int descriptor, track):
        cdef int64_t place
        cdef PageHeader header
        self.descriptor = descriptor
        self.role, self.node, self.target, self.latency_ps, self.lead_ps, _, place = track
        while place:
            if self.page_count & self.page_count + 1 == 0:
                self.places = <int64_t*>resized(self.places, 16 * (self.page_count + 1))
            self.places[self.page_count], self.page_count = place, self.page_count + 1
            read_at(self.descriptor, &header, sizeof(header), place)
            place = place - header.distance if header.distance else 0
        self.page, self.position = self.page_count, -1

    def __dealloc__(self):
        free(self.places)
        free(self.records)

    cdef inline Record* forward(self) except? NULL:
        self.position = min(self.position + 1, self.count)
        if self.position == self.count and self.page > 0:
            self.open(self.page - 1)
            self.position = 0
        return self.current()

    cdef inline Record* back(self) except? NULL:
        self.position = max(self.position - 1, -1)
        if self.position < 0 and self.page + 1 < self.page_count:
            self.open(self.page + 1)
            self.position = self.count - 1
        return self.current()

    cdef inline Record* current(self) noexcept:
        return &self.records[self.position] if 0 <= self.position < self.count else NULL

    cdef Record* last_within(self, Key key, int64_t bound) except? NULL:
        """Go to the last record whose key is no greater than a bound."""
        if self.records == NULL and self.page_count:  # The first search is near the end.
            self.open(0)
            self.position = self.count - 1
        cdef Record* record = self.current() if self.current() != NULL else self.forward()
        while record != NULL and (<int64_t*>record)[<int>key] <= bound:
            record = self.forward()
        record = self.back()
        while record != NULL and (<int64_t*>record)[<int>key] > bound:
            record = self.back()
        return record

    cdef int open(self, Py_ssize_t page) except -1:
        cdef uint8_t data[MOST_STORED_BYTES]
        cdef PageHeader header
        cdef int64_t end = 0
        read_at(self.descriptor, data, sizeof(data), self.places[page])
        memcpy(&header, data, sizeof(header))
        cdef const uint8_t* cursor = data + sizeof(header)
        cdef size_t most = header.size // (RECORD_HEAD + RECORD_FIELDS)
        self.records = <Record*>resized(self.records, most * sizeof(Record))
        self.page, self.count = page, 0
        while cursor < data + sizeof(header) + header.size:
            cursor = get_record(cursor, end, &self.records[self.count])
            end, self.count = self.records[self.count].end, self.count + 1
        return PyErr_CheckSignals()


cdef Py_ssize_t read_at(int descriptor, void* data, size_t size, int64_t place) except -1:
    cdef Py_ssize_t count = pread(descriptor, data, size, place)
    if count < 0:
        PyErr_SetFromErrno(OSError)
    return count
