# The debugger's hold on the processors.
#
# Under a stepper no node runs ahead: an instruction begins at its own time, and takes effect when
# it ends. So between two events the whole machine is at one instant. The interpreter asks before
# each instruction, on the path that it otherwise takes only for the host.

cdef enum Step:
    ARRIVING  # At the next instruction, once the last one has ended.
    HELD
    BEGUN


cdef struct Pace:
    const Instruction* instruction  # The one in hand, or NULL before the first.
    const uint8_t* marks  # For each instruction, whether to stop before it.
    int64_t paid_ps  # When the processor's share of the one in hand ends.
    Step step


@cython.final
cdef class Stepper:
    """Needs an engine that is `in_order`, on a single rank."""

    cdef Interpreter interpreter
    cdef Nodes nodes
    cdef EventQueue queue
    cdef Pace* paces  # Indexed by node id.
    cdef dict borrowed  # The marks that each node points into.
    cdef object remember
    cdef bint stands_aside
    cdef public int32_t stepped  # The node to hold at its next instruction, or `ANY` for none.
    cdef readonly list held
    cdef readonly bint has_stopped

    def __cinit__(self, Engine engine, remember):
        """`remember(node)` is called before a node is run past the present after all."""
        self.interpreter, self.nodes, self.queue = engine.interpreter, engine.nodes, engine.queue
        self.paces = <Pace*>engine.per_node(sizeof(Pace))
        self.borrowed, self.remember, self.stepped, self.held = {}, remember, ANY, []
        self.interpreter.stepper = self

    def mark(self, int32_t node, const uint8_t[::1] marks):
        """Hold a node before the marked instructions. The illegal last one needs an entry too."""
        self.borrowed[node] = marks
        self.paces[node].marks = &marks[0]

    def is_marked(self, int32_t node):
        """Whether the instruction that a node is held before is a marked one."""
        return is_marked(&self.paces[node], &self.nodes.table[node])

    def place(self, int32_t node):
        """The number of a node's instruction, when that ends at the earliest, and if it is held."""
        cdef const Node* at = &self.nodes.table[node]
        cdef const Pace* pace = &self.paces[node]
        number = 0 if pace.instruction == NULL else pace.instruction - at.code
        return number, max(pace.paid_ps, at.clock), pace.instruction == NULL or pace.step == HELD

    def release(self):
        """Let the nodes that are held begin their instructions."""
        for node in self.held:
            self.paces[<int32_t>node].step = BEGUN
        self.held, self.has_stopped = [], False

    def detach(self):
        """Leave the run to itself."""
        cdef Interpreter interpreter = self.interpreter
        cdef Node* node
        interpreter.stepper = None
        for number in self.nodes.members:
            node = &self.nodes.table[number]
            # A plain run does all that begins in time, and the end of these would never come.
            if node.state == RUNNING and self.paces[number].step == BEGUN:
                if self.paces[number].paid_ps > interpreter.max_time_ps:
                    interpreter.run(node)

    cdef int admit(self, Node* node) except -1:
        """Whether the interpreter may do a node's instruction now. If not, it is asked again."""
        cdef Pace* pace = &self.paces[node.id]
        if self.stands_aside:
            return 1
        if pace.step == HELD:
            self.queue.limit, self.has_stopped = 0, True
            return self.park(node)
        if pace.step == ARRIVING and not (self.nodes.synchronise(node) and self.arrive(node)):
            return 0
        if node.unused_segments and not self.interpreter.memory.claim(node):
            return 0
        cdef uint64_t order = order_of(PROGRAMS, node.id, 0, RESUME)
        if not (waits_by_itself(node.instruction) or self.queue.is_next(pace.paid_ps, order)):
            self.queue.schedule(pace.paid_ps, order, node.id)
            return 0
        pace.step = ARRIVING
        return 1

    cdef int defer(self, Node* node) except -1:
        """Whether a coprocessor instruction's arithmetic has been put off until it ends."""
        if self.stands_aside:
            return 0
        node.stage = DEFERRED
        self.nodes.resume_later(node)
        return 1

    cdef int arrive(self, Node* node) except -1:
        """Take the next instruction in hand. Returns whether it may begin."""
        cdef Pace* pace = &self.paces[node.id]
        cdef bint has_stepped = node.id == self.stepped and pace.instruction != NULL
        pace.instruction, pace.step = node.instruction, BEGUN
        pace.paid_ps = min(node.clock + node.instruction.cost_ps, END_OF_TIME - 1)
        if not (has_stepped or is_marked(pace, node)):
            return 1
        pace.step = HELD
        self.held.append(node.id)
        return self.park(node)

    cdef int park(self, const Node* node) except -1:
        """Come back after all other programs of this instant, but before its links."""
        cdef uint64_t order = order_of(PROGRAMS, self.nodes.count, node.id - HOST, RESUME)
        self.queue.schedule(node.clock, order, node.id)
        return 0

    cdef int run_ahead(self, Node* node) except -1:
        """Run a node to where it next has to wait, as it would have without a stepper."""
        self.remember(node.id)
        self.stands_aside = True
        self.interpreter.run(node)
        self.stands_aside = False
        return 0


cdef inline bint is_marked(const Pace* pace, const Node* node) noexcept:
    return pace.marks != NULL and pace.marks[node.instruction - node.code]


cdef inline bint waits_by_itself(const Instruction* instruction) noexcept:
    cdef int opcode = instruction.opcode
    return opcode == OP_SEND or opcode == OP_POST or opcode == OP_RECEIVE or opcode >= OP_CONTRACT
