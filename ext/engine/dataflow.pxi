# Computing a run's values without its timing. See simulation/dataflow.py.
#
# Messages arrive as they are sent, and nodes' memories have no limit. The nodes' clocks only decide
# who goes first, so a rank may be any distance ahead of another.

cdef enum:
    LARGE_MESSAGE = 1 << 14  # In bytes. It costs more to copy it than to send it on its own.
    LARGEST_LETTER = 1 << 30  # MPI counts in 32 bits.

cdef double SECONDS_UNHEARD = 30e-6


@cython.final
@cython.no_gc_clear
cdef class Letter:
    """A buffer for MPI, in the pool: one large message, or a block that is a parcel of others."""

    cdef MessagePool pool
    cdef Message* message

    def __dealloc__(self):
        if self.message != NULL:
            self.pool.give_back(self.message)

    def __getbuffer__(self, Py_buffer* buffer, int flags):
        cdef Py_ssize_t size = sizeof(Message) + self.message.stored
        PyBuffer_FillInfo(buffer, self, self.message, size, False, flags)


cdef Letter letter_of(MessagePool pool, Message* message):
    cdef Letter letter = Letter.__new__(Letter)
    letter.pool, letter.message = pool, message
    return letter


@cython.final
cdef class Courier:
    """Takes messages straight to their targets, or makes letters of them in the order sent."""

    cdef Border border
    cdef list letters  # Each with its rank.
    cdef int64_t room_bytes

    def __cinit__(self, Border border, rank_count, int64_t room_bytes):
        self.border, self.letters, self.room_bytes = border, [], room_bytes
        border.open(range(rank_count))

    cdef int send(self, Message* message) except -1:
        cdef int rank = self.border.owner(message.target)
        self.check_room()
        if rank < 0:
            return self.deliver(message)
        if message.stored >= LARGE_MESSAGE:
            self.wrap_parcel(rank)
            return self.add_letter(rank, message)
        cdef Event record
        record.time, record.order = message.time, delivery_order(message)
        record.node, record.message = message.target, message
        self.border.export(rank, message.time, message)[0] = record
        return self.wrap_parcel(rank) if self.border.outboxes[rank].size > 16 * LARGE_MESSAGE else 0

    cdef int deliver(self, Message* message) except -1:
        cdef uint64_t order = delivery_order(message)
        self.border.queue.schedule(message.time, order, message.target).message = message
        return 0

    cdef int wrap_parcel(self, int rank) except -1:
        cdef Outbox* outbox = &self.border.outboxes[rank]
        if outbox.size == sizeof(Cover):
            return 0
        cdef Message* block = self.border.pool.compose(BLOCK, HOST, HOST, 0, outbox.size)
        memcpy(contents(block), close_parcel(outbox), block.stored)
        return self.add_letter(rank, block)

    cdef int add_letter(self, int rank, Message* message) except -1:
        if message.stored > LARGEST_LETTER:
            raise MemoryError("a message is too large for a letter")
        self.border.sent_bytes += sizeof(Message) + message.stored
        self.letters.append((rank, letter_of(self.border.pool, message)))
        return 0

    cdef int check_room(self) except -1:
        if self.border.pool.arena.committed_bytes > self.room_bytes:
            raise MemoryError("a sender has run too far ahead")
        return 0

    cdef inline bint has_post(self) noexcept:
        return self.border.earliest < END_OF_TIME or len(self.letters)

    cdef list take_letters(self):
        for rank in range(self.border.outbox_count if self.border.earliest < END_OF_TIME else 0):
            self.wrap_parcel(rank)
        letters, self.letters, self.border.earliest = self.letters, [], END_OF_TIME
        return letters


@cython.final
cdef class Dataflow:
    """Takes over an engine that runs in order. Its tensors and messages must fit `room_bytes`."""

    cdef Engine engine
    cdef Courier courier

    def __cinit__(self, Engine engine, settings, rank_count, room_bytes):
        self.engine, self.courier = engine, Courier(engine.border, rank_count, room_bytes)
        engine.fabric.dispatcher = Dispatcher(engine, settings)
        engine.fabric.dispatcher.courier = self.courier
        engine.nodes.memory_bytes = engine.queue.limit = END_OF_TIME

    def advance(self):
        """Run a stretch, and return the letters that it made, each with its rank.

        It ends before large arithmetic if another rank may be waiting for this one.
        """
        cdef Engine engine = self.engine
        cdef Heap* heap = &engine.queue.current
        cdef double deadline = seconds() + SECONDS_UNHEARD
        cdef Event event
        engine.queue.effort = 0
        while heap.count and engine.queue.effort <= EFFORT_AT_A_STRETCH:
            heap_pop(heap, &event)
            engine.now = event.time
            engine.handle(&event)
            engine.queue.effort += 1
            if heap.count and self.is_large(heap.events):
                if self.courier.has_post() or seconds() > deadline:
                    break
        engine.interpreter.deferred.clear()
        return self.courier.take_letters()

    def blank_letter(self, int64_t size):
        return letter_of(self.engine.pool, self.engine.pool.take(size - sizeof(Message)))

    def admit(self, Letter letter):
        cdef Message* message = letter.message
        self.courier.check_room()
        if message.purpose == BLOCK:
            self.engine.border.admit(<Cover*>contents(message), 0)
        else:
            letter.message = NULL
            self.courier.deliver(message)

    cdef inline bint is_large(self, const Event* event) noexcept:
        return kind_of(event) == RESUME and self.engine.nodes.table[event.node].stage == DEFERRED
