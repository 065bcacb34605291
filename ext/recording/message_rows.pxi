# A recording's messages between nodes, as the rows that a replay reads.

def write_message_rows(Outflow out, list sends, bint with_network):
    """Merge the nodes' `SENDS` tracks by time, and then by node."""
    cdef Heap heap = Heap(NULL, 0, 0)
    cdef Event first
    cdef Reader reader
    try:
        for number in range(len(sends)):
            queue_next_row(&heap, sends[number], number)
        while heap.count:
            heap_pop(&heap, &first)
            reader = sends[first.order]
            out.cursor = put_row(out.room(), reader.node, reader.current(), with_network)
            queue_next_row(&heap, reader, first.order)
    finally:
        free(heap.events)


cdef int queue_next_row(Heap* heap, Reader reader, uint64_t number) except -1:
    cdef Record* sent
    cdef Event* entry
    while (sent := reader.forward()) != NULL:
        if carries_data(sent) and HOST != reader.node and HOST != target_of(sent):
            entry = heap_insert(heap, sent.start, number)
            entry.time, entry.order = sent.start, number
            break
    return 0


cdef uint8_t* put_row(uint8_t* cursor, int32_t source, Record* sent, bint with_network) noexcept:
    cursor = put_decimal(cursor, sent.start // 1000, 1, c'.' if sent.start % 1000 else c',')
    if sent.start % 1000:
        cursor = put_decimal(cursor, sent.start % 1000, 3, c',')
    cursor = put_decimal(cursor, source, 1, c',')
    cursor = put_decimal(cursor, target_of(sent), 1, c',')
    cursor = put_decimal(cursor, sent.detail, 1, c',' if with_network else c'\n')
    return put_decimal(cursor, sent.subject % 2, 1, c'\n') if with_network else cursor


cdef inline uint8_t* put_decimal(uint8_t* cursor, uint64_t value, int least, char after) noexcept:
    """At least so many digits, and a character after them."""
    cdef int count = 0, place
    cdef uint64_t rest = value
    while rest or count < least:
        rest, count = rest // 10, count + 1
    for place in range(count - 1, -1, -1):
        cursor[place], value = c'0' + value % 10, value // 10
    cursor[count] = after
    return cursor + count + 1
