# Perfetto's trace format, as far as it is used here: protocol buffers, written by hand because a
# library would make an object of each event. The names are those of perfetto_trace.proto.

# A field's key is its number, and then whether it is an integer, eight bytes or a length.
cdef enum:
    TRACE_PACKET = 1 << 3 | 2

    PACKET_TIMESTAMP = 8 << 3
    PACKET_SEQUENCE_ID = 10 << 3
    PACKET_TRACK_EVENT = 11 << 3 | 2
    PACKET_INTERNED_DATA = 12 << 3 | 2
    PACKET_SEQUENCE_FLAGS = 13 << 3
    PACKET_TRACK_DESCRIPTOR = 60 << 3 | 2

    EVENT_CATEGORY_IIDS = 3 << 3
    EVENT_DEBUG_ANNOTATIONS = 4 << 3 | 2
    EVENT_TYPE = 9 << 3
    EVENT_NAME_IID = 10 << 3
    EVENT_TRACK_UUID = 11 << 3
    EVENT_FLOW_IDS = 47 << 3 | 1
    EVENT_TERMINATING_FLOW_IDS = 48 << 3 | 1

    ANNOTATION_NAME_IID = 1 << 3
    ANNOTATION_INT_VALUE = 4 << 3

    DESCRIPTOR_UUID = 1 << 3
    DESCRIPTOR_NAME = 2 << 3 | 2
    DESCRIPTOR_PARENT_UUID = 5 << 3
    DESCRIPTOR_CHILD_ORDERING = 11 << 3
    DESCRIPTOR_SIBLING_ORDER_RANK = 12 << 3

    INTERNED_EVENT_CATEGORIES = 1 << 3 | 2
    INTERNED_EVENT_NAMES = 2 << 3 | 2
    INTERNED_DEBUG_ANNOTATION_NAMES = 3 << 3 | 2
    INTERNED_IID = 1 << 3
    INTERNED_NAME = 2 << 3 | 2


cdef enum:
    TYPE_SLICE_BEGIN = 1
    TYPE_SLICE_END = 2
    SEQ_INCREMENTAL_STATE_CLEARED = 1
    SEQ_NEEDS_INCREMENTAL_STATE = 2
    ORDERING_EXPLICIT = 3


@cython.final
cdef class Perfetto:
    """Writes the packets of a trace. Categories, names and arguments are numbered from 1."""

    cdef Outflow out
    cdef uint8_t* packet_length  # These two are filled in when the event is closed.
    cdef uint8_t* event_length
    cdef int64_t name_count

    def __cinit__(self, Outflow out, categories, arguments):
        self.out = out
        interned = [
            interned_text(key, number, text)
            for key, texts in (
                (INTERNED_EVENT_CATEGORIES, categories),
                (INTERNED_DEBUG_ANNOTATION_NAMES, arguments),
            )
            for number, text in enumerate(texts, 1)
        ]
        self.packet(
            integer_field(PACKET_SEQUENCE_FLAGS, SEQ_INCREMENTAL_STATE_CLEARED)
            + bytes_field(PACKET_INTERNED_DATA, b"".join(interned))
        )

    cdef int track(self, uint64_t uuid, uint64_t parent, int rank, str name) except -1:
        return self.packet(bytes_field(
            PACKET_TRACK_DESCRIPTOR,
            integer_field(DESCRIPTOR_UUID, uuid)
            + bytes_field(DESCRIPTOR_NAME, name.encode())
            + (integer_field(DESCRIPTOR_PARENT_UUID, parent) if parent else b"")
            + integer_field(DESCRIPTOR_CHILD_ORDERING, ORDERING_EXPLICIT)
            + integer_field(DESCRIPTOR_SIBLING_ORDER_RANK, rank)
        ))

    cdef int64_t new_name(self, str name) except -1:
        self.name_count += 1
        self.packet(bytes_field(
            PACKET_INTERNED_DATA, interned_text(INTERNED_EVENT_NAMES, self.name_count, name)
        ))
        return self.name_count

    cdef int packet(self, bytes fields) except -1:
        fields += integer_field(PACKET_SEQUENCE_ID, 1)
        return self.out.write(bytes_field(TRACE_PACKET, fields))

    cdef inline int open_event(
        self, int event_type, uint64_t track, int64_t time_ns, int category, int64_t name
    ) except -1:
        """An event with its arguments stays below 128 bytes, so each length takes one byte."""
        cdef uint8_t* cursor = put_varint(self.out.room(), TRACE_PACKET)
        self.packet_length = cursor
        cursor = put_integer(cursor + 1, PACKET_TIMESTAMP, time_ns)
        cursor = put_integer(cursor, PACKET_SEQUENCE_ID, 1)
        if name:
            cursor = put_integer(cursor, PACKET_SEQUENCE_FLAGS, SEQ_NEEDS_INCREMENTAL_STATE)
        self.event_length = put_varint(cursor, PACKET_TRACK_EVENT)
        cursor = put_integer(self.event_length + 1, EVENT_TYPE, event_type)
        cursor = put_integer(cursor, EVENT_TRACK_UUID, track)
        if name:
            cursor = put_integer(cursor, EVENT_CATEGORY_IIDS, category)
            cursor = put_integer(cursor, EVENT_NAME_IID, name)
        self.out.cursor = cursor
        return 0

    cdef inline void argument(self, int name, int64_t value) noexcept:
        cdef uint8_t* length = put_varint(self.out.cursor, EVENT_DEBUG_ANNOTATIONS)
        cdef uint8_t* cursor = put_integer(length + 1, ANNOTATION_NAME_IID, name)
        self.out.cursor = put_integer(cursor, ANNOTATION_INT_VALUE, value)
        length[0] = self.out.cursor - length - 1

    cdef inline void flow(self, uint64_t number, bint ends) noexcept:
        cdef int key = EVENT_TERMINATING_FLOW_IDS if ends else EVENT_FLOW_IDS
        cdef uint8_t* cursor = put_varint(self.out.cursor, key)
        memcpy(cursor, &number, 8)
        self.out.cursor = cursor + 8

    cdef inline void close_event(self) noexcept:
        self.packet_length[0] = self.out.cursor - self.packet_length - 1
        self.event_length[0] = self.out.cursor - self.event_length - 1


cdef inline uint8_t* put_varint(uint8_t* cursor, uint64_t value) noexcept:
    while value >= 128:
        cursor[0] = value | 128
        cursor, value = cursor + 1, value >> 7
    cursor[0] = value
    return cursor + 1


cdef inline uint8_t* put_integer(uint8_t* cursor, int key, uint64_t value) noexcept:
    return put_varint(put_varint(cursor, key), value)


cdef bytes integer_field(int key, uint64_t value):
    cdef uint8_t data[16]
    return data[:put_integer(data, key, value) - data]


cdef bytes bytes_field(int key, bytes value):
    return integer_field(key, len(value)) + value


cdef bytes interned_text(int key, int64_t number, str text):
    cdef bytes name = bytes_field(INTERNED_NAME, text.encode(errors="replace"))
    return bytes_field(key, integer_field(INTERNED_IID, number) + name)
