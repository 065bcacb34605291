# On a large machine an event would mostly wait for memory, so that is asked for early.

cdef enum:
    NODES_IN_CACHE = 512


cdef extern from *:
    """
    /* Without the empty statement, GCC takes a loop that only prefetches for dead code. */
    #define PREFETCH(address) do { __builtin_prefetch(address); __asm__ volatile(""); } while (0)
    """
    void prefetch "PREFETCH"(const void*) noexcept


cdef inline void prefetch_all(const void* start, size_t size) noexcept:
    cdef size_t line
    for line in range(size // 64 + 1):
        prefetch(<char*>start + 64 * line)


@cython.final
cdef class Prefetcher:
    cdef Fabric fabric
    cdef Node* nodes
    cdef Event** events_of_node

    def __cinit__(self, Engine engine):
        self.fabric, self.nodes = engine.fabric, engine.nodes.table
        self.events_of_node = engine.events_of_node

    cdef void fetch_ahead(self, const Chunk* chunk) noexcept:
        """Ask for what the next chunk's nodes need, and for what the links of this one lead to."""
        cdef const Event* event
        for number in range(chunk.next.count):
            event = &chunk.next.events[number]
            event = self.events_of_node[event.node] if event.sibling == NULL else NULL
            while event != NULL:
                self.fetch_for(event)
                event = event.sibling
        for number in range(chunk.count):
            event = &chunk.events[number]
            if kind_of(event) == FORWARD and event.sibling == NULL and event.link >= 0:
                prefetch(&self.fabric.router.addresses[self.fabric.links[event.link].target])

    cdef inline void fetch_for(self, const Event* event) noexcept:
        if kind_of(event) == FORWARD:
            prefetch(&self.fabric.links[event.link])
            prefetch(&self.fabric.router.addresses[event.target])
        elif kind_of(event) <= RESUME:
            prefetch_all(&self.nodes[event.node], sizeof(Node))
            prefetch(&self.fabric.stations[event.node])
            if kind_of(event) == DELIVER:
                prefetch_all(event.message, sizeof(Message))
