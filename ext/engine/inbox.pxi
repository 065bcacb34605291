# A node's unread messages, in order of delivery, source and number.
#
# Most inboxes are short, or are read from the front, and are just searched. When a search would be
# long, the messages move to shelves, which a hash table finds. Each is then on two: that of its
# source and tag, and that of its tag from `ANY` source.

cdef enum:
    LONGEST_SEARCH = 12


# Messages that are linked by `earlier` and `later` or, on a source's shelf, by `next`.
cdef struct Row:
    Message* first
    Message* last


cdef struct Shelf:
    Row row
    uint64_t key
    Shelf* next  # In its slot.


cdef struct Inbox:
    Row recent  # Those that are not on shelves.
    Shelf** slots
    uint32_t slot_count
    uint32_t shelf_count  # None is empty.


cdef inline bint matches(const Message* message, int32_t source, int64_t tag) noexcept:
    return message.tag == tag and (message.source == source or source == ANY)


cdef inline void join(Row* row, Message* message) noexcept:
    cdef Message* earlier = row.last
    cdef Message* later = NULL
    # A node's message to itself can arrive after a later one of the same instant.
    while earlier != NULL and earlier.time == message.time:
        if delivery_order(earlier) < delivery_order(message):
            break
        earlier, later = earlier.earlier, earlier
    message.earlier, message.later = earlier, later
    (&row.first if earlier == NULL else &earlier.later)[0] = message
    (&row.last if later == NULL else &later.earlier)[0] = message


cdef inline void leave(Row* row, const Message* message) noexcept:
    (&row.first if message.earlier == NULL else &message.earlier.later)[0] = message.later
    (&row.last if message.later == NULL else &message.later.earlier)[0] = message.earlier


cdef inline uint64_t shelf_key(int32_t source, int32_t tag) noexcept:
    return <uint64_t>source << 32 | <uint32_t>tag


cdef inline Shelf** shelf_entry(const Inbox* inbox, uint64_t key) noexcept:
    """Where a shelf is linked, or would be."""
    cdef Shelf** entry = &inbox.slots[draw(key, 0) & (inbox.slot_count - 1)]
    while entry[0] != NULL and entry[0].key != key:
        entry = &entry[0].next
    return entry


@cython.final
cdef class Sorter:
    """Finds and removes the messages of inboxes."""

    cdef Arena arena
    cdef Shelf* unused

    def __cinit__(self, Arena arena):
        self.arena = arena

    cdef inline Message* find(self, Inbox* inbox, int32_t source, int32_t tag) except? NULL:
        """The first message that matches, if any does."""
        cdef Message* message = inbox.recent.first
        if inbox.shelf_count == 0:
            for _ in range(<int>LONGEST_SEARCH):
                if message == NULL or matches(message, source, tag):
                    return message
                message = message.later
        return self.look_up(inbox, source, tag)

    cdef inline void remove(self, Inbox* inbox, const Message* message) noexcept:
        """Take out the message that was just found."""
        if inbox.shelf_count:
            self.unshelve(inbox, message)
        else:
            leave(&inbox.recent, message)

    cdef Message* look_up(self, Inbox* inbox, int32_t source, int32_t tag) except? NULL:
        cdef Message* message
        cdef Row* row
        while inbox.recent.first != NULL:
            message = inbox.recent.first
            leave(&inbox.recent, message)
            join(self.row(inbox, shelf_key(ANY, message.tag)), message)
            row = self.row(inbox, shelf_key(message.source, message.tag))
            (&row.first if row.last == NULL else &row.last.next)[0] = message
            row.last, message.next = message, NULL
        cdef Shelf* shelf = shelf_entry(inbox, shelf_key(source, tag))[0]
        return NULL if shelf == NULL else shelf.row.first

    cdef void unshelve(self, Inbox* inbox, const Message* message) noexcept:
        cdef Shelf** entry = shelf_entry(inbox, shelf_key(message.source, message.tag))
        entry[0].row.first = message.next  # However it was found, it is its source's first.
        self.drop_if_empty(inbox, entry)
        entry = shelf_entry(inbox, shelf_key(ANY, message.tag))
        leave(&entry[0].row, message)
        self.drop_if_empty(inbox, entry)

    cdef inline void drop_if_empty(self, Inbox* inbox, Shelf** entry) noexcept:
        cdef Shelf* shelf = entry[0]
        if shelf.row.first == NULL:
            entry[0], shelf.next, self.unused = shelf.next, self.unused, shelf
            inbox.shelf_count -= 1

    cdef Row* row(self, Inbox* inbox, uint64_t key) except NULL:
        """That of a shelf, which is put up if there is none."""
        if inbox.shelf_count == inbox.slot_count:
            self.add_slots(inbox)
        cdef Shelf** entry = shelf_entry(inbox, key)
        if entry[0] == NULL:
            if self.unused == NULL:
                self.arena.commit(sizeof(Shelf))
                self.unused = <Shelf*>self.arena.allocate(sizeof(Shelf))
            entry[0], self.unused = self.unused, self.unused.next
            entry[0][0] = Shelf(Row(NULL, NULL), key, NULL)
            inbox.shelf_count += 1
        return &entry[0].row

    cdef int add_slots(self, Inbox* inbox) except -1:
        cdef Shelf** old_slots = inbox.slots
        cdef size_t old_count = inbox.slot_count, count = max(2 * old_count, <size_t>32)
        cdef Shelf* shelf
        self.arena.commit(count * sizeof(Shelf*))
        inbox.slots, inbox.slot_count = <Shelf**>self.arena.allocate(count * sizeof(Shelf*)), count
        for slot in range(old_count):
            while old_slots[slot] != NULL:
                shelf = old_slots[slot]
                old_slots[slot], shelf.next = shelf.next, NULL
                shelf_entry(inbox, shelf.key)[0] = shelf
        return 0
