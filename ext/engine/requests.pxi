# What Python nodes ask of the engine. They pay the same costs as machine code, by the same code.

@cython.final
cdef class Requests:
    cdef Nodes nodes
    cdef Interpreter interpreter
    cdef MessagePool pool
    cdef Message** outgoing  # Indexed by node id: a message whose cycles are being paid.
    cdef int64_t message_ps

    def __cinit__(self, Engine engine, settings):
        self.nodes, self.interpreter, self.pool = engine.nodes, engine.interpreter, engine.pool
        self.outgoing = <Message**>engine.per_node(sizeof(Message*))
        self.message_ps = duration(period_of(settings.node.cycle_ps), settings.node.message_cycles)

    def boot(self, int32_t number, int64_t now):
        cdef Node* node = &self.nodes.table[number]
        node.state, node.clock, node.booted, node.driven_by_simpy = RUNNING, now, True, True

    def send(self, int32_t source, int64_t now, target, tag, tuple data, bint waits):
        """Start a send. `data` is (payload, element type, label). The node is woken at its end."""
        cdef Node* node = &self.nodes.table[source]
        self.outgoing[source] = self.compose(source, target, tag, data)
        node.awaited = waits
        self.start(node, now, self.message_ps + self.nodes.hand_over_ps(self.outgoing[source].size))

    def receive(self, int32_t target, int64_t now, source, tag):
        """Start a receive. The node is woken with (source, payload, element type, label)."""
        cdef Node* node = &self.nodes.table[target]
        self.check_address(source, tag, ANY)
        node.peer, node.awaited = source, tag
        self.start(node, now, self.message_ps)

    def signal(self, int32_t source, int64_t now, target, tag, tuple data):
        """Hand a message to the fabric, without the processor's help."""
        cdef Message* message = self.compose(source, target, tag, data)
        if self.nodes.may_send(&self.nodes.table[source], message.size, now):
            self.nodes.fabric.send(message, now)

    @property
    def unit(self):
        return self.interpreter.unit

    def random_key(self, int32_t node):
        return self.interpreter.next_key(&self.nodes.table[node])

    def compute(
        self, int32_t number, int64_t now, int opcode, int function, int64_t cycles, int64_t macs,
        int64_t overflows,
    ):
        """Count a coprocessor instruction, and return the time that it takes."""
        cdef Node* node = self.take_up(&self.nodes.table[number], now)
        self.interpreter.accounts[PLAIN_ACCOUNT].overflows += overflows
        cdef int64_t time_ps = self.interpreter.charge(node, PLAIN_ACCOUNT, Work(cycles, macs, 0))
        if self.nodes.recorder is not None:
            self.nodes.recorder.compute(node, opcode, function, time_ps)
        return time_ps

    def work(self, int32_t node, int64_t now, int64_t time_ps):
        self.take_up(&self.nodes.table[node], now).control_ps += time_ps

    def halt(self, int32_t node, int64_t now):
        if self.nodes.table[node].state != TRAPPED:
            self.nodes.table[node].state, self.nodes.table[node].clock = HALTED, now

    cdef inline Node* take_up(self, Node* node, int64_t now) except NULL:
        """Since its last request, a node may have waited for any event of SimPy's."""
        if self.nodes.recorder is not None:
            self.nodes.recorder.sleep(node, now)
        return node

    cdef int start(self, Node* node, int64_t now, int64_t cost_ps) except -1:
        self.take_up(node, now)
        node.clock, node.stage = now + cost_ps, PAID
        node.control_ps += cost_ps
        return self.nodes.resume_later(node)

    cdef int check_address(self, peer, tag, int lowest) except -1:
        peer, tag = PyNumber_Index(peer), PyNumber_Index(tag)
        if not (lowest <= peer < self.nodes.count and 0 <= tag <= MAX_TAG):
            raise ValueError(self.nodes.address_fault(peer, tag))
        return 0

    cdef Message* compose(self, int32_t source, target, tag, tuple data) except NULL:
        self.check_address(target, tag, HOST)
        cdef bytes payload = data[0], label = data[2]
        cdef Message* message = self.pool.compose(
            DATA, source, target, len(payload), len(payload) + len(label)
        )
        message.tag, message.element_type = tag, data[1]
        memcpy(contents(message), <char*>payload, len(payload))
        memcpy(contents(message) + len(payload), <char*>label, len(label))
        return message

    cdef int serve(self, Node* node, list woken) except -1:
        """Carry a node's request on, and add (node, answer) to `woken` if that ends it."""
        cdef Message* message = self.outgoing[node.id]
        answer = None
        if message != NULL:
            self.outgoing[node.id], node.stage = NULL, FRESH
            if not self.nodes.may_send(node, message.size, node.clock):
                return 0
            if not self.nodes.send(node, message, node.awaited):
                return 0
        elif node.stage == PAID:
            if not self.nodes.take(node, node.peer, node.awaited, &message):
                return 0
            node.stage = FRESH
            answer = (
                message.source,
                PyByteArray_FromStringAndSize(contents(message), message.size),
                message.element_type,
                contents(message)[message.size:message.stored],
            )
            self.pool.give_back(message)
        woken.append((node.id, answer))
        return 0
