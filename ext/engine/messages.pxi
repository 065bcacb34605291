# Messages, their storage, and the accounts that their costs count towards.

cdef enum Purpose:
    DATA
    ACKNOWLEDGEMENT
    BLOCK  # Code or weights. Like synthetic traffic, it takes time but no program reads it.
    SHARED_BLOCK  # Its target is the root of a tree.
    SYNTHETIC


cdef enum:
    FOREIGN_TYPE = ELEMENT_TYPE_COUNT  # An element type that only Python nodes know.
    IO_ACCOUNT = 0
    PLAIN_ACCOUNT = 1  # Work outside any layer. The layers' accounts follow.


# The stored bytes follow this header: the payload, if it is carried, then a Python node's label.
# Its size, a multiple of 32, aligns them as the arena aligns tensors.
cdef struct Message:
    Message* next
    int64_t size
    int64_t stored
    int64_t number  # Counts the source's messages.
    int64_t reference  # The number acknowledged, or the row of a replay.
    int64_t time  # When it was sent; once delivered, when it arrived.
    int64_t missing  # The packets that reassembly still waits for.
    int32_t source
    int32_t target
    int32_t tag
    int32_t account
    Purpose purpose
    int16_t element_type
    int16_t network
    Message* earlier  # Its neighbours in an inbox.
    Message* later


# Times are summed over all nodes, so they need more bits than the clock has.
cdef struct Account:
    int64_t messages
    int64_t payload_bytes
    int64_t packet_hops
    int64_t wire_bytes
    wide compute_ps
    wide transfer_ps
    wide wait_ps
    wide macs
    wide overflows


cdef enum:
    NARROW_FIELDS = 4  # Of an account. They come first, and their number is even.


cdef inline char* contents(Message* message) noexcept:
    return <char*>(message + 1)


cdef inline bint is_block(const Message* message) noexcept:
    return message.purpose == BLOCK or message.purpose == SHARED_BLOCK


cdef inline int size_class(int64_t stored) noexcept:
    """The power of two that holds this many bytes."""
    return 64 - leading_zeros((stored - 1) | 15) if stored else 0


@cython.final
cdef class MessagePool:
    """Reuses messages by size, which is several times as fast as the system's allocator."""

    cdef Arena arena
    cdef Message* unused[64]

    def __cinit__(self, Arena arena):
        self.arena = arena

    cdef inline Message* take(self, int64_t stored) except NULL:
        cdef int size = size_class(stored)
        cdef Message* message = self.unused[size]
        if message == NULL:
            self.arena.commit(sizeof(Message) + stored)
            message = <Message*>self.arena.allocate(sizeof(Message) + (<size_t>(size > 0) << size))
        else:
            self.unused[size] = message.next
        message.stored = stored
        forbid(contents(message), <size_t>(size > 0) << size)
        allow(contents(message), stored)
        return message

    cdef inline Message* compose(
        self, Purpose purpose, int32_t source, int32_t target, int64_t size, int64_t stored
    ) except NULL:
        cdef Message* message = self.take(stored)
        message.purpose, message.source, message.target = purpose, source, target
        message.size, message.network = size, 0
        message.account = IO_ACCOUNT if source == HOST or target == HOST else PLAIN_ACCOUNT
        return message

    cdef inline void give_back(self, Message* message) noexcept:
        cdef int size = size_class(message.stored)
        forbid(contents(message), message.stored)
        message.next, self.unused[size] = self.unused[size], message
