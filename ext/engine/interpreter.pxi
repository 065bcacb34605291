# The processor.
#
# A node runs ahead on its own clock for as long as it touches only its own state, and waits for
# the simulation to catch up before it sends, receives or takes memory. Each step returns 1 if the
# node goes on, and 0 if it has halted or will be resumed.

cdef enum:
    STEPS_AT_A_STRETCH = 1 << 16  # So that an endless loop lets others, and Ctrl-C, in.
    LARGE_WORK = 1 << 16  # In lane cycles: some microseconds of this computer's time.


@cython.final
cdef class Interpreter:
    cdef Nodes nodes
    cdef Memory memory
    cdef MessagePool pool
    cdef Account* accounts
    cdef Unit unit
    cdef Crossbars crossbars
    cdef Period coprocessor_period
    cdef uint64_t seed
    cdef bint timing_only, defers
    cdef list deferred
    cdef int64_t max_positions, max_host_steps, host_steps, host_instant
    cdef public int64_t max_time_ps  # No node goes on after it.
    cdef public bint forbids_races  # Reading the clock traps, and receiving from any node.
    cdef Stepper stepper  # None unless the run is being debugged.
    cdef Defects defects  # None unless faults change values.

    def __cinit__(self, Engine engine, settings, uint64_t seed, bint timing_only, bint defers):
        self.nodes, self.memory, self.pool = engine.nodes, engine.memory, engine.pool
        self.accounts = engine.accounts
        self.unit, self.crossbars = Unit(settings), Crossbars()
        self.coprocessor_period = period_of(self.unit.cycle_ps)
        self.seed, self.timing_only = seed, timing_only
        self.defers, self.deferred = defers and not timing_only, []
        self.max_positions, self.max_host_steps = limits.MAX_POSITIONS, limits.MAX_HOST_STEPS
        self.max_time_ps = END_OF_TIME - 1

    cdef int run(self, Node* node) except -1:
        cdef const Instruction* instruction
        cdef int64_t unchecked_until = self.max_time_ps
        if node.id == HOST or self.stepper is not None:
            unchecked_until = -1
        if self.defects is not None:
            unchecked_until = min(unchecked_until, self.defects.first_flip_ps - 1)
        if node.stage == DEFERRED and not self.finish_deferred(node):
            return 0
        for _ in range(<int>STEPS_AT_A_STRETCH):
            instruction = node.instruction
            if node.stage == FRESH:
                if node.clock > unchecked_until and not self.may_begin(node):
                    return 0
                if node.unused_segments and instruction.has_views and not self.memory.claim(node):
                    return 0
                node.clock += instruction.cost_ps
                node.control_ps += instruction.cost_ps
            if not self.step(node, instruction):
                return 0
        PyErr_CheckSignals()
        self.nodes.queue.effort += STEPS_AT_A_STRETCH
        return self.nodes.resume_later(node)

    cdef int may_begin(self, Node* node) except -1:
        """A node that is out of time stays where it is. The host's endless loop takes no time."""
        if node.clock > self.max_time_ps:
            return 0
        if self.stepper is not None and not self.stepper.admit(node):
            return 0
        if node.id != HOST:
            return self.defects is None or self.defects.flip_due(node)
        if node.clock != self.host_instant:
            self.host_instant, self.host_steps = node.clock, 0
        self.host_steps += 1
        if self.host_steps % STEPS_AT_A_STRETCH == 0:
            PyErr_CheckSignals()
        if self.host_steps > self.max_host_steps:
            cause = f"{self.max_host_steps:,} instructions at one instant: its loop never waits"
            return self.nodes.fail(node, node.clock, cause)
        return 1

    cdef inline int step(self, Node* node, const Instruction* instruction) except -1:
        cdef int opcode = instruction.opcode
        cdef int64_t* counter
        if opcode == OP_SEND or opcode == OP_POST:
            return self.send(node)
        elif opcode == OP_RECEIVE:
            return self.receive(node)
        elif opcode == OP_LOOP:
            counter = &node.registers[instruction.operands[0].word]
            counter[0] += 1
            return jump_if(node, counter[0] < value_of(node, 1), 2)
        elif opcode == OP_BRANCH:
            taken = holds(instruction.function, value_of(node, 0), value_of(node, 1))
            return jump_if(node, taken, 2)
        elif opcode == OP_JUMP:
            return jump_if(node, True, 0)
        elif opcode == OP_SET:
            return assign(node, value_of(node, 1))
        elif opcode == OP_CLOCK:
            if self.forbids_races:
                return self.trap(node, "the program reads the clock")
            return assign(node, node.clock // 1000)
        elif opcode == OP_SLEEP:
            return self.sleep(node, value_of(node, 0))
        elif opcode == OP_LOAD or opcode == OP_STORE:
            return self.access(node, opcode == OP_STORE)
        elif opcode == OP_HALT:
            node.state = HALTED
            return 0
        elif opcode == OP_TRAP:
            return self.trap(node, "the program trapped with code %d", value_of(node, 0))
        elif opcode == OP_FAIL:
            return self.give_up(node)
        elif opcode == OP_ILLEGAL:
            return self.trap(node, "illegal instruction")
        elif opcode >= OP_CONTRACT:
            return self.issue(node)
        elif (opcode == OP_DIV or opcode == OP_MOD) and value_of(node, 2) == 0:
            return self.trap(node, "division by zero")
        return assign(node, calculate(opcode, value_of(node, 1), value_of(node, 2)))

    cdef int trap(self, Node* node, const char* cause, object detail=()) except -1:
        return self.nodes.fail(node, node.clock, cause.decode() % detail)

    cdef int give_up(self, Node* node) except -1:
        cdef Span span
        if self.memory.locate(node, 0, False, &span) == NULL:
            return 0
        reason = node.segments[view_of(node, 0).segment].data[span.start:span.end]
        return self.nodes.fail(node, node.clock, reason.decode(errors="replace"))

    cdef int sleep(self, Node* node, int64_t time_ns) except -1:
        if time_ns < 0:
            return self.trap(node, "cannot sleep for %d ns", time_ns)
        pass_time(node, duration(Period(1000, 1), time_ns))
        if self.nodes.recorder is not None:
            self.nodes.recorder.sleep(node, node.clock)
        return go_on(node)

    cdef int access(self, Node* node, bint stores) except -1:
        cdef const View* view = view_of(node, not stores)
        cdef Span span
        cdef char* element = self.memory.locate(node, not stores, stores, &span)
        if element == NULL:
            return 0
        if span.size != ELEMENT_SIZES[view.element_type] or view.element_type == FLOAT32:
            return self.trap(node, "the processor reads and writes one integer element")
        if stores:
            if not write_integer(element, view.element_type, value_of(node, 1)):
                return self.trap(node, "%d does not fit the element's type", value_of(node, 1))
            node.segments[view.segment].changed = True
            return go_on(node)
        if self.timing_only and node.segments[view.segment].computed:
            return self.nodes.fail(node, node.clock, NEEDS_VALUES)
        return assign(node, read_integer(element, view.element_type))

    cdef inline int send(self, Node* node) except -1:
        cdef const Instruction* instruction = node.instruction
        cdef int64_t target = value_of(node, 1), tag = value_of(node, 2)
        cdef Span span
        if self.nodes.send_byte_cycles and node.stage == FRESH:
            self.hand_over(node)
        node.stage = PAID
        if not (self.nodes.synchronise(node) and self.nodes.check_address(node, target, tag, HOST)):
            return 0
        cdef char* origin = self.memory.locate(node, 0, False, &span)
        if origin == NULL or not self.nodes.may_send(node, span.size, node.clock):
            return 0
        cdef Message* message = self.pool.compose(
            DATA, node.id, target, span.size, 0 if self.timing_only else span.size
        )
        message.tag, message.element_type = tag, view_of(node, 0).element_type
        if message.account != IO_ACCOUNT:
            message.account = instruction.account
        if span.dense:
            memcpy(contents(message), origin, message.stored)
        elif message.stored:
            copy_strided(view_of(node, 0), node.registers, origin, contents(message), False)
        self.accounts[instruction.account].transfer_ps += instruction.cost_ps
        return self.nodes.send(node, message, instruction.opcode == OP_SEND) and go_on(node)

    cdef int hand_over(self, Node* node) except -1:
        if node.id == HOST:
            return 0
        cdef int64_t time = self.nodes.hand_over_ps(span_of(view_of(node, 0), node.registers).size)
        node.control_ps += time
        self.accounts[node.instruction.account].transfer_ps += time
        return pass_time(node, time)

    cdef inline int receive(self, Node* node) except -1:
        cdef int64_t source = value_of(node, 1), tag = value_of(node, 2)
        node.stage = PAID
        if not self.nodes.check_address(node, source, tag, HOST if self.forbids_races else ANY):
            return 0
        cdef Message* message = NULL
        return self.nodes.take(node, source, tag, &message) and self.unpack(node, message)

    cdef inline int unpack(self, Node* node, Message* message) except -1:
        cdef const View* view = view_of(node, 0)
        cdef Span span
        cdef char* origin = self.memory.locate(node, 0, True, &span)
        if origin == NULL:
            return 0
        if message.size != span.size or (message.element_type != view.element_type and span.size):
            return self.refuse(node, message, span.size)
        if span.dense:
            memcpy(origin, contents(message), min(message.stored, span.size))
        elif not self.timing_only:
            copy_strided(view, node.registers, origin, contents(message), True)
        mark_computed(&node.segments[view.segment])
        node.registers[REGISTER_SENDER] = message.source
        if node.id == HOST:
            self.memory.note_collected(view.segment, &span, node.clock)
        self.pool.give_back(message)
        self.accounts[node.instruction.account].transfer_ps += node.instruction.cost_ps
        return go_on(node)

    cdef int refuse(self, Node* node, const Message* message, int64_t size) except -1:
        types = (*ELEMENT_TYPES, "a type that the machine lacks")
        return self.nodes.fail(
            node,
            node.clock,
            f"the message from {name_of(message.source)} is {message.size:,} bytes of "
            f"{types[message.element_type]}, but the view takes {size:,} bytes of "
            f"{types[view_of(node, 0).element_type]}",
        )

    cdef int issue(self, Node* node) except -1:
        """Charge a coprocessor instruction, and do its arithmetic now or by the time it ends."""
        cdef const Instruction* instruction = node.instruction
        cdef Operand operands[MAX_OPERANDS]
        cdef Work work
        if node.id == HOST:
            return self.trap(node, "the host has no coprocessor")
        if not self.memory.locate_all(node, operands):
            return 0
        cdef bint in_place = self.unit.holds_weights and self.crossbars.hold(node, &operands[2])
        cdef const char* fault = self.unit.measure(
            instruction.opcode, instruction.function, operands, in_place, &work
        )
        if fault != NULL:
            return self.trap(node, "%s", fault.decode())
        if work.positions > self.max_positions:
            return self.refuse_work(node, work.positions)
        cdef int64_t time = self.charge(node, instruction.account, work)
        pass_time(node, time)
        if self.nodes.recorder is not None:
            self.nodes.recorder.compute(node, instruction.opcode, instruction.function, time)
        if node.clock > self.max_time_ps:
            return 0
        if self.timing_only:
            return go_on(node)
        self.nodes.queue.effort += 1 + (work.macs >> 8) + (work.cycles >> 2)
        if work.macs >= LARGE_WORK or work.cycles >= LARGE_WORK // self.unit.design.lanes:
            PyErr_CheckSignals()
            if self.defers:
                node.stage = DEFERRED
                self.deferred.append(node.id)
                return self.nodes.resume_later(node)
        if self.stepper is not None and self.stepper.defer(node):
            return 0
        return self.compute(node, operands)

    cdef int refuse_work(self, Node* node, int64_t positions) except -1:
        cause = f"the instruction has {positions:,} elements, and the limit is "
        return self.nodes.fail(node, node.clock, f"{cause}{self.max_positions:,}")

    cdef inline int64_t charge(self, Node* node, int32_t account, Work work) noexcept:
        """Count a coprocessor's work, and return the time that it takes."""
        cdef int64_t time = duration(self.coprocessor_period, work.cycles)
        node.compute_ps += time
        node.macs += work.macs
        self.accounts[account].compute_ps += time
        self.accounts[account].macs += work.macs
        return time

    cdef inline uint64_t next_key(self, Node* node) noexcept:
        node.draws += 1
        return draw(node_key(self.seed, node.id), node.draws)

    cdef int compute(self, Node* node, const Operand* operands) except -1:
        cdef const Instruction* instruction = node.instruction
        cdef Outcome outcome = Outcome(0, NULL)
        cdef uint64_t key = self.next_key(node)
        if self.defects is None:
            self.unit.execute(instruction.opcode, instruction.function, operands, key, &outcome)
        else:
            self.defects.execute(node, operands, key, &outcome)
        self.accounts[instruction.account].overflows += outcome.overflows
        if outcome.fault != NULL:
            return self.trap(node, "%s", outcome.fault.decode())
        return go_on(node)

    # Windows are far shorter than a large product. If each were computed as it was issued, the
    # ranks would take turns. So they are put off, and all ranks catch up at the same moment.

    cdef int finish_deferred(self, Node* node) except -1:
        cdef Operand operands[MAX_OPERANDS]
        node.stage = FRESH
        self.memory.locate_all(node, operands)
        return self.compute(node, operands)

    def earliest_deferred(self):
        """When the first instruction ends whose arithmetic is still to be done."""
        cdef int64_t earliest = END_OF_TIME
        cdef int32_t node
        for node in self.deferred:
            if self.nodes.table[node].stage == DEFERRED:
                earliest = min(earliest, self.nodes.table[node].clock)
        return earliest

    def catch_up(self):
        """Do all the arithmetic that was put off."""
        cdef int32_t node
        for node in self.deferred:
            if self.nodes.table[node].stage == DEFERRED:
                self.finish_deferred(&self.nodes.table[node])
        self.deferred.clear()


NEEDS_VALUES = "the processor loads a computed or input value, which a timing-only run lacks"


cdef inline int go_on(Node* node) noexcept:
    node.instruction += 1
    node.stage = FRESH
    return 1


cdef inline int assign(Node* node, int64_t value) noexcept:
    node.registers[node.instruction.operands[0].word] = value
    return go_on(node)


cdef inline int jump_if(Node* node, bint taken, int label_position) noexcept:
    if not taken:
        return go_on(node)
    node.instruction = node.code + node.instruction.operands[label_position].word
    return 1


cdef inline int pass_time(Node* node, int64_t time) except -1:
    node.clock += time
    return out_of_time() if node.clock >= END_OF_TIME else 0


cdef inline bint holds(int condition, int64_t a, int64_t b) noexcept:
    if condition == CONDITION_EQ:
        return a == b
    elif condition == CONDITION_NE:
        return a != b
    elif condition == CONDITION_LT:
        return a < b
    elif condition == CONDITION_LE:
        return a <= b
    elif condition == CONDITION_GT:
        return a > b
    return a >= b


cdef inline int64_t calculate(int opcode, int64_t a, int64_t b) noexcept:
    if opcode == OP_ADD:
        return a + b
    elif opcode == OP_SUB:
        return a - b
    elif opcode == OP_MUL:
        return a * b
    elif opcode == OP_DIV:
        return floor_quotient(a, b)
    elif opcode == OP_MOD:
        return a - b * floor_quotient(a, b)
    elif opcode == OP_MIN:
        return min(a, b)
    elif opcode == OP_MAX:
        return max(a, b)
    elif opcode == OP_AND:
        return a & b
    elif opcode == OP_OR:
        return a | b
    elif opcode == OP_XOR:
        return a ^ b
    elif opcode == OP_SHL:
        return <int64_t>(<uint64_t>a << (b & 63))
    return a >> (b & 63)


cdef inline int64_t floor_quotient(int64_t a, int64_t b) noexcept:
    if b == -1:  # C's division of the most negative number by this would crash.
        return -a
    return a // b - (a % b != 0 and (a < 0) != (b < 0))
