# On a large machine an event would mostly wait for memory, so that is asked for early.

cdef enum:
    NODES_IN_CACHE = 512
    # Programs and the dispatcher do more for an event, which hides misses of the inner caches.
    NODES_IN_OUTER_CACHE = 8192
    EVENTS_A_STAGE = 3
    PAYLOAD_AHEAD_BYTES = 512  # The CPU follows a longer copy by itself.


cdef extern from *:
    """
    /* Without the empty statement, GCC takes a loop that only prefetches for dead code. */
    #define PREFETCH(address) do { __builtin_prefetch(address); __asm__ volatile(""); } while (0)
    """
    void prefetch "PREFETCH"(const void*) noexcept


cdef inline void prefetch_all(const void* start, size_t size) noexcept:
    cdef const char* line = <char*>(<size_t>start & ~<size_t>63)
    while line < <char*>start + size:
        prefetch(line)
        line += 64


@cython.final
cdef class Prefetcher:
    cdef Fabric fabric
    cdef Damage damage
    cdef Retries retries
    cdef bint is_beyond_caches
    cdef Node* nodes
    cdef Event** events_of_node

    def __cinit__(self, Engine engine):
        self.fabric, self.nodes = engine.fabric, engine.nodes.table
        self.damage, self.retries = engine.damage, engine.retries
        self.is_beyond_caches = len(engine.members) > NODES_IN_OUTER_CACHE
        self.events_of_node = engine.events_of_node

    cdef void fetch_for_packets(self, const Chunk* chunk) noexcept:
        """Ask for the next chunk's links, and for what the links of this one lead to."""
        cdef const Event* event
        for number in range(chunk.next.count):
            event = &chunk.next.events[number]
            event = self.events_of_node[event.node] if event.sibling == NULL else NULL
            while event != NULL:
                if kind_of(event) == FORWARD:
                    prefetch(&self.fabric.links[event.link])
                    prefetch(&self.fabric.router.addresses[event.target])
                elif self.is_beyond_caches and kind_of(event) == DISPATCH:
                    prefetch_all(event.message, sizeof(Packet))
                event = event.sibling
        for number in range(chunk.count):
            event = &chunk.events[number]
            if kind_of(event) == FORWARD and event.sibling == NULL and event.link >= 0:
                prefetch(&self.fabric.router.addresses[self.fabric.links[event.link].target])
            elif self.is_beyond_caches and kind_of(event) == DISPATCH and event.sibling == NULL:
                self.fetch_link(event.node, (<Packet*>event.message).waypoint)

    cdef inline void fetch_link(self, int32_t node, int32_t goal) noexcept:
        """The one that the dispatcher most likely gives a packet, and its faults."""
        if node == goal or (node | goal) < 0:
            return
        cdef int port = self.fabric.router.port(node, goal)
        cdef Py_ssize_t link = self.fabric.first_link_of(node) + port
        prefetch(&self.fabric.links[link])
        if self.damage is not None:
            prefetch(&self.damage.cut_ps[node, port])
        if self.retries is not None:
            prefetch(&self.retries.noises[link])

    cdef void fetch_for_programs(self, const Chunk* chunk, size_t number) noexcept:
        """Ask for what the programs after an event need. Each stage follows the last's pointers."""
        cdef const Event* event = program_event(chunk, number + 3 * EVENTS_A_STAGE)
        if event != NULL:
            self.fetch_node(event)
        event = program_event(chunk, number + 2 * EVENTS_A_STAGE)
        if event != NULL:
            self.fetch_parts(event)
        event = program_event(chunk, number + EVENTS_A_STAGE)
        if event != NULL:
            fetch_tensor(&self.nodes[event.node])

    cdef inline void fetch_node(self, const Event* event) noexcept:
        prefetch_all(&self.nodes[event.node], sizeof(Node))
        prefetch(&self.fabric.stations[event.node])
        if kind_of(event) == DELIVER:
            prefetch_all(event.message, sizeof(Message))

    cdef inline void fetch_parts(self, const Event* event) noexcept:
        cdef Py_ssize_t link = self.fabric.stations[event.node].last_link
        prefetch_all(self.nodes[event.node].registers, 8 * SPECIAL_REGISTER_COUNT)
        prefetch(self.nodes[event.node].segments)
        prefetch_all(&self.fabric.ports[link], sizeof(Port))
        prefetch(&self.fabric.links[link])
        if kind_of(event) == DELIVER:
            prefetch_all(contents(event.message), min(event.message.stored, PAYLOAD_AHEAD_BYTES))


cdef inline void fetch_tensor(const Node* node) noexcept:
    """The one that the node sends or receives next."""
    if node.code == NULL or node.instruction.modes[0] != MODE_VIEW:
        return
    cdef const View* view = view_of(node, 0)
    cdef const char* data = node.segments[view.segment].data
    prefetch_all(data + view.span.origin, min(view.span.size, PAYLOAD_AHEAD_BYTES))


cdef inline const Event* program_event(const Chunk* chunk, size_t number) noexcept:
    """The event at a place that may be in the next chunk, which is full, if it runs a program."""
    if number >= chunk.count:
        number, chunk = number - chunk.count, chunk.next
    if chunk == NULL or kind_of(&chunk.events[number]) > RESUME:
        return NULL
    return &chunk.events[number]
