# cython: infer_types=True
"""One rank's share of the machine, and its event loop.

The parts are included, not imported, so that the C compiler sees the whole loop at once.
"""

cimport cython
from cpython.buffer cimport PyBUF_READ, PyBuffer_FillInfo
from cpython.bytearray cimport PyByteArray_AS_STRING, PyByteArray_FromStringAndSize
from cpython.exc cimport PyErr_CheckSignals, PyErr_SetFromErrno
from cpython.memoryview cimport PyMemoryView_FromMemory
from cpython.number cimport PyNumber_Index
from libc.math cimport log, log1p
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memcpy, memset
from posix.unistd cimport pread
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

from .coprocessor cimport Operand, Outcome, Unit, Work, as_array, copy_elements
from .opcodes cimport *
from .splitmix cimport draw, node_key

import numpy as np

from neuromachine.isa import limits
from neuromachine.isa.errors import InputError
from neuromachine.isa.table import ELEMENT_TYPES, TABLE, Cost, spellings
from neuromachine.machine.wormhole import channel_classes, entrances, link_ports

include "engine/basics.pxi"
include "engine/messages.pxi"
include "engine/events.pxi"
include "engine/routing.pxi"
include "engine/border.pxi"
include "engine/sink.pxi"
include "engine/activity.pxi"
include "engine/fabric.pxi"
include "engine/reassembly.pxi"
include "engine/dispatcher.pxi"
include "engine/handshakes.pxi"
include "engine/detours.pxi"
include "engine/retries.pxi"
include "wormhole/buffers.pxi"
include "wormhole/allocators.pxi"
include "wormhole/routes.pxi"
include "wormhole/switches.pxi"
include "wormhole/terminals.pxi"
include "wormhole/bypasses.pxi"
include "wormhole/pipeline.pxi"
include "engine/views.pxi"
include "engine/decoder.pxi"
include "engine/inbox.pxi"
include "engine/nodes.pxi"
include "engine/damage.pxi"
include "engine/memory.pxi"
include "engine/crossbars.pxi"
include "engine/defects.pxi"
include "engine/interpreter.pxi"
include "engine/requests.pxi"
include "engine/sources.pxi"
include "engine/prefetcher.pxi"
include "engine/stepper.pxi"
include "engine/probe.pxi"
include "recording/tape.pxi"
include "recording/recorder.pxi"
include "recording/tracks.pxi"
include "recording/path.pxi"
include "recording/perfetto.pxi"
include "recording/timeline.pxi"
include "recording/message_rows.pxi"
include "engine/windows.pxi"
include "engine/dataflow.pxi"


@cython.final
cdef class Engine:
    """A rank's `members`, which are its nodes after the host (-1) if it is here, and their links.

    A run in which SimPy processes take part must be `in_order`.
    """

    cdef Arena arena
    cdef EventQueue queue
    cdef MessagePool pool
    cdef Account* accounts
    cdef Py_ssize_t account_count
    cdef Event** events_of_node
    cdef const int64_t[::1] members
    cdef int32_t first, last  # The range of their ids, in which other ranks may have nodes too.
    cdef readonly bint in_order
    cdef Prefetcher prefetcher  # None if the machine fits the cache.
    cdef list woken
    cdef readonly int64_t now
    cdef readonly Border border
    cdef readonly Fabric fabric
    cdef Reassembly reassembly
    cdef Wormhole wormhole
    cdef readonly Nodes nodes
    cdef readonly Damage damage  # None if no link is cut and no node dies.
    cdef readonly Retries retries  # None if no link spoils packets.
    cdef readonly Memory memory
    cdef readonly Interpreter interpreter
    cdef readonly Requests requests
    cdef readonly Sources sources

    def __init__(
        self, settings, *, members, owners, ranks, wiring, layer_count, seed, timing_only, in_order
    ):
        self.members, self.in_order = members, in_order
        self.first, self.last = (members.min(), members.max() + 1) if len(members) else (0, 0)
        self.woken = []
        self.arena = Arena()
        self.account_count = PLAIN_ACCOUNT + 1 + layer_count
        self.accounts = <Account*>self.arena.allocate(self.account_count * sizeof(Account))
        self.events_of_node = <Event**>self.per_node(sizeof(Event*))
        self.queue = EventQueue(self.arena, min(settings.link.lookahead_ps, 2**50), in_order)
        self.pool = MessagePool(self.arena)
        self.border = Border(self.queue, self.pool, owners, ranks.index)
        self.fabric = Fabric(self, settings, wiring, seed)
        self.reassembly = Reassembly(self)
        self.nodes = Nodes(self, settings)
        self.damage = Damage(self, settings, wiring.damage) if wiring.damage else None
        self.retries = Retries(self, wiring, seed) if wiring.errors else None
        if not settings.link.is_plain or wiring.damage or wiring.errors:
            self.fabric.dispatcher = Dispatcher(self, settings)
        if settings.link.switching == "wormhole":
            self.wormhole = Wormhole(self, settings)
        self.memory = Memory(self, settings, timing_only)
        self.interpreter = Interpreter(self, settings, seed, timing_only, ranks.count > 1)
        self.requests = Requests(self, settings)
        self.sources = Sources(self)
        if len(members) > NODES_IN_CACHE:
            self.prefetcher = Prefetcher(self)

    def __del__(self):
        """Break the parts' cycles, which would keep the arena until the next full collection."""
        if self.fabric is not None and self.fabric.dispatcher is not None:
            self.fabric.dispatcher.handshakes = self.fabric.dispatcher.detours = None
            self.fabric.dispatcher = None

    cdef void* per_node(self, Py_ssize_t size) except NULL:
        """A table with an entry for each of this rank's nodes, to be indexed by node id.

        The entries of other ranks' nodes in between must stay untouched, and so take no memory.
        """
        return <char*>self.table((self.last - self.first) * size) - self.first * size

    cdef void* table(self, size_t size) except NULL:
        cdef void* entries = self.arena.allocate(size)
        has_gaps = self.last - self.first > len(self.members)
        return entries if has_gaps else in_huge_pages(entries, size)

    def account_counts(self):
        """The fields of `Account`: for the host's traffic, for other work, and for each layer."""
        cdef bytes fields = (<char*>self.accounts)[:self.account_count * sizeof(Account)]
        words = np.frombuffer(fields, np.uint64).reshape(self.account_count, -1).astype(object)
        narrow, halves = np.hsplit(words, [NARROW_FIELDS])
        return np.hstack([narrow, halves[:, ::2] + (halves[:, 1::2] << 64)])

    def record(self, settings, Outflow out, int64_t start_ps):
        """Have a recorder note all that happens, from the time at which the nodes boot."""
        self.nodes.recorder = self.fabric.recorder = Recorder(self, settings, out, start_ps)
        self.nodes.tells_taken = True
        if self.fabric.dispatcher is None:
            self.fabric.unwatched_ps = 0
        return self.nodes.recorder

    def boot(self, const int64_t[::1] nodes, int64_t now, bint driven_by_simpy):
        """Start machine-code nodes. One that SimPy drives is woken instead of being run."""
        cdef Node* node
        for number in range(nodes.shape[0]):
            node = &self.nodes.table[nodes[number]]
            node.clock, node.booted, node.driven_by_simpy = now, True, driven_by_simpy
            if node.state == HALTED:
                node.state = RUNNING
                self.nodes.resume_later(node)

    def resume(self, int32_t node):
        """Run a machine-code node that was woken, until it next has to wait."""
        if self.nodes.table[node].state == RUNNING:
            self.interpreter.run(&self.nodes.table[node])

    def earliest(self):
        """A time that no pending event precedes, or `NEVER`."""
        return self.queue.earliest()

    cdef inline int64_t window_end(self, int64_t start) noexcept:
        """How far this rank may run unheard, if no other has an event before `start`."""
        start += self.border.lookahead_ps
        return start if self.in_order else start >> self.queue.width_bits << self.queue.width_bits

    def advance(self, int64_t until):
        """Run events before `until`, but stop early after a stretch, or to wake SimPy processes.

        Returns a list of (node, answer) for those to be woken at `now`.
        """
        self.queue.effort = 0
        if self.in_order:
            self.run_in_order(until)
        else:
            self.run_buckets(until)
        woken, self.woken = self.woken, []
        return woken

    cdef int run_in_order(self, int64_t until) except -1:
        cdef Heap* heap = &self.queue.current
        cdef Event event
        self.queue.limit = until
        while heap.count and heap.events.time < self.queue.limit:
            if self.woken:
                if phase_of(heap.events) == LINKS:
                    break
            elif self.queue.effort > EFFORT_AT_A_STRETCH:
                break
            heap_pop(heap, &event)
            self.now = event.time
            self.handle(&event)
            self.queue.effort += 1
        return 0

    cdef int run_buckets(self, int64_t until) except -1:
        cdef Chunk* chunks
        cdef int64_t time = self.queue.earliest()
        while time < until and self.queue.effort <= EFFORT_AT_A_STRETCH:
            self.now = time
            chunks = self.queue.open_bucket(time)
            self.run_bucket(chunks)
            self.queue.recycle(chunks)
            until = min(until, self.window_end(self.border.earliest))  # An answer may come.
            time = self.queue.earliest()
        return 0

    cdef inline int run_bucket(self, Chunk* chunks) except -1:
        cdef Event** events_of_node = self.events_of_node
        cdef Heap* heap = &self.queue.current
        cdef Chunk* chunk = chunks
        cdef Event* event
        cdef Event earliest
        cdef size_t number
        cdef bint fetches_ahead = self.prefetcher is not None and self.prefetcher.is_beyond_caches
        while chunk != NULL:
            for number in range(chunk.count):
                event = &chunk.events[number]
                event.sibling, events_of_node[event.node] = events_of_node[event.node], event
            self.queue.effort += chunk.count
            chunk = chunk.next

        chunk = chunks
        while chunk != NULL:
            if self.prefetcher is not None and chunk.next != NULL:
                self.prefetcher.fetch_for_packets(chunk)
            for number in range(chunk.count):
                # Exactly one of a node's events ends its list, and stands for them all.
                if chunk.events[number].sibling != NULL:
                    continue
                event = events_of_node[chunk.events[number].node]
                events_of_node[event.node] = NULL
                if fetches_ahead and kind_of(event) <= RESUME:
                    self.prefetcher.fetch_for_programs(chunk, number)
                if event.sibling != NULL:
                    while event != NULL:
                        heap_insert(heap, event.time, event.order)[0] = event[0]
                        event = event.sibling
                elif kind_of(event) == FORWARD:  # The most common, and it adds none to the bucket.
                    self.fabric.forward(event)
                    continue
                elif kind_of(event) == DELIVER:
                    self.deliver(&self.nodes.table[event.node], event.message, event.time)
                elif kind_of(event) == RESUME:
                    self.continue_node(&self.nodes.table[event.node])
                else:
                    self.handle(event)
                while heap.count:
                    heap_pop(heap, &earliest)
                    self.handle(&earliest)
            chunk = chunk.next
        return 0

    cdef int handle(self, const Event* event) except -1:
        cdef EventKind kind = kind_of(event)
        if kind == FORWARD:
            return self.fabric.forward(event)
        elif kind == OFFER:
            return self.sources.offer(event.node, event.time)
        elif kind == DELIVER:
            return self.deliver(&self.nodes.table[event.node], event.message, event.time)
        elif kind == RESUME:
            return self.continue_node(&self.nodes.table[event.node])
        elif kind == INJECT:
            return self.fabric.inject(event.target, event.time)
        elif kind >= CYCLE:
            return self.wormhole.handle(event)
        elif kind == BRANCH:
            return self.fabric.branch(event)
        elif kind == ANNOUNCE:
            return self.reassembly.expect(event.message)
        return self.fabric.dispatcher.handle(event)

    cdef inline int deliver(self, Node* node, Message* message, int64_t now) except -1:
        if not self.nodes.has_room(node, message.size, now):
            return self.overflow(node, message, now)
        if not awaits(node, message):
            return self.nodes.accept(node, message, now)
        if node.code != NULL:
            if now > node.clock and node.id != HOST:
                self.accounts[node.instruction.account].wait_ps += now - node.clock
            if node.state == AWAITING_ACKNOWLEDGEMENT:
                go_on(node)
        node.state, node.clock = RUNNING, max(node.clock, now)
        cdef bint is_due = self.nodes.is_due(node)
        if is_due and message.purpose == DATA and not node.driven_by_simpy:  # It skips the inbox.
            self.nodes.acknowledge(message, node.clock)
            return self.interpreter.unpack(node, message) and self.interpreter.run(node)
        if message.purpose == ACKNOWLEDGEMENT and self.nodes.recorder is not None:
            self.nodes.recorder.take(node, message, node.clock)
        self.nodes.accept(node, message, now)
        return self.continue_node(node) if is_due else self.nodes.resume_later(node)

    cdef inline int continue_node(self, Node* node) except -1:
        if node.state != RUNNING:
            return 0
        if not node.driven_by_simpy:
            return self.interpreter.run(node)
        if node.code == NULL:
            self.requests.serve(node, self.woken)
        else:
            self.woken.append((node.id, None))
        if self.woken:
            self.queue.limit = self.now + 1
        return 0

    cdef int overflow(self, Node* node, Message* message, int64_t now) except -1:
        # How far a node has run ahead depends on the ranks. So that the trap always names the same
        # instruction, the node is first run to where it next has to wait.
        cdef int64_t limit = self.queue.limit
        cdef bint defers = self.interpreter.defers
        if node.state == RUNNING and node.code != NULL:
            self.queue.limit, self.interpreter.defers = 0, False
            if self.interpreter.stepper is None:
                self.interpreter.run(node)
            else:
                self.interpreter.stepper.run_ahead(node)
            self.queue.limit, self.interpreter.defers = limit, defers
        purpose = f"an unread message from {name_of(message.source)}"
        self.nodes.exhaust(node, message.size, now, purpose)
        self.pool.give_back(message)
        return 0
