# Computing a run's values without its timing. See simulation/dataflow.py.
#
# Messages arrive as they are sent, and memory has no limit. The nodes' clocks only decide who goes
# first, so a rank may be any distance ahead of another.

cdef double SECONDS_UNHEARD = 30e-6


@cython.final
cdef class Dataflow:
    """Takes over an engine that runs in order."""

    cdef Engine engine
    cdef Border border

    def __cinit__(self, Engine engine, settings, rank_count):
        self.engine, self.border = engine, engine.border
        self.border.open(range(rank_count))
        engine.fabric.dispatcher = Dispatcher(engine, settings)
        engine.fabric.dispatcher.is_instant = True
        engine.nodes.memory_bytes, engine.nodes.rendezvous = END_OF_TIME, False
        engine.queue.limit = END_OF_TIME

    def advance(self):
        """Run a stretch, and return the parcels that it made, each with its rank.

        It ends before large arithmetic if another rank may be waiting for this one.
        """
        cdef Engine engine = self.engine
        cdef Heap* heap = &engine.queue.current
        cdef double deadline = seconds() + SECONDS_UNHEARD
        cdef Event event
        engine.queue.effort = 0
        while heap.count:
            heap_pop(heap, &event)
            engine.now = event.time
            engine.handle(&event)
            engine.queue.effort += 1
            if engine.queue.effort > EFFORT_AT_A_STRETCH:
                break
            if heap.count and self.is_large(heap.events):
                if self.border.earliest < END_OF_TIME or seconds() > deadline:
                    break
        engine.interpreter.deferred.clear()
        return self.take_parcels() if self.border.earliest < END_OF_TIME else ()

    def admit(self, bytearray parcel):
        self.border.admit(cover_of(parcel), 0)

    cdef inline bint is_large(self, const Event* event) noexcept:
        return kind_of(event) == RESUME and self.engine.nodes.table[event.node].stage == DEFERRED

    cdef list take_parcels(self):
        cdef list parcels = []
        for rank in range(self.border.outbox_count):
            if self.border.outboxes[rank].size > sizeof(Cover):
                parcels.append((rank, bytes(self.border.take_parcel(rank))))
        self.border.earliest = END_OF_TIME
        return parcels
