# Machine code, checked and unpacked once for all the nodes that share it. See isa/encoding.py.

cdef enum:
    OP_ILLEGAL = 0


cdef union Argument:
    int64_t word  # A number, a register's number or an instruction's.
    const View* view


cdef struct Instruction:
    uint8_t opcode
    uint8_t function
    uint8_t modes[MAX_OPERANDS]
    uint8_t operand_count
    bint has_views
    int32_t account
    int64_t cost_ps  # The processor's share.
    Argument operands[MAX_OPERANDS]


cdef struct Signature:
    int function_count  # 0 for an unused opcode.
    int operand_count
    int kinds[MAX_OPERANDS]
    int64_t cost_ps


@cython.final
cdef class Decoder:
    """Whatever is malformed becomes an illegal instruction, which traps if it is reached."""

    cdef Arena arena
    cdef Signature signatures[256]
    cdef const int64_t* position
    cdef const int64_t* end
    cdef int64_t segment_count
    cdef int64_t register_count  # How many the last code uses.
    cdef bint has_products  # Whether any code had a contraction.

    def __cinit__(self, Arena arena, settings):
        cdef Signature* signature
        self.arena = arena
        for row in TABLE:
            signature = &self.signatures[<int>row.opcode]
            signature.function_count = len(spellings(row))
            signature.operand_count = len(row.operands)
            for position, kind in enumerate(row.operands.values()):
                signature.kinds[position] = kind
            cycles = settings.node.message_cycles if row.cost is Cost.MESSAGE else row.cost
            if not row.on_coprocessor:
                signature.cost_ps = duration(period_of(settings.node.cycle_ps), cycles)

    cdef Instruction* decode(
        self, const int64_t[::1] words, const int32_t[::1] accounts, int64_t segment_count,
        bint timed,
    ) except NULL:
        """Instructions that point into `words`: one for each account, then an illegal one."""
        cdef Py_ssize_t count = accounts.shape[0]
        code = <Instruction*>self.arena.allocate((count + 1) * sizeof(Instruction))
        self.position = &words[0] if words.shape[0] else NULL
        self.end = self.position + words.shape[0]
        self.segment_count, self.register_count = segment_count, SPECIAL_REGISTER_COUNT
        for number in range(count):
            if not self.read_instruction(&code[number], count):
                memset(&code[number], 0, sizeof(Instruction))
                break
            code[number].account = accounts[number]
            code[number].cost_ps *= timed
            self.has_products |= code[number].opcode == OP_CONTRACT
        return code

    cdef bint read_instruction(self, Instruction* instruction, int64_t count) except -1:
        if self.position == self.end:
            return False
        cdef int64_t header = self.position[0]
        cdef Signature* signature = &self.signatures[header & 255]
        cdef int mode, kind, number
        self.position += 1
        instruction.opcode, instruction.function = header & 255, header >> 8 & 255
        instruction.operand_count, instruction.cost_ps = signature.operand_count, signature.cost_ps
        for number in range(signature.operand_count):
            mode, kind = header >> 16 + 2 * number & 3, signature.kinds[number]
            instruction.modes[number] = mode
            instruction.has_views |= mode == MODE_VIEW
            if self.position == self.end or not kind >> mode & 1:
                return False
            if not self.read_operand(&instruction.operands[number], mode, kind, count):
                return False
        return instruction.function < signature.function_count

    cdef bint read_operand(self, Argument* operand, int mode, int kind, int64_t count) except -1:
        cdef int64_t word = self.position[0]
        self.position += 1
        if mode == MODE_VIEW:
            operand.view = <View*>self.arena.allocate(sizeof(View))
            return self.read_view(<View*>operand.view, word)
        operand.word = word
        if mode == MODE_REGISTER:
            return self.use_register(word) and not (
                kind & KIND_WRITTEN and word < SPECIAL_REGISTER_COUNT
            )
        return not kind & KIND_LABEL or 0 <= word < count

    cdef bint read_view(self, View* view, int64_t header) noexcept:
        view.element_type, view.rank = header & 255, header >> 8 & 255
        view.index_count, view.register_extents = header >> 16 & 255, header >> 24 & 255
        view.segment = header >> 32
        cdef int pair_count = view.index_count + view.rank, pair
        if self.end - self.position < 1 + 2 * pair_count or view.rank > MAX_RANK:
            return False
        if view.element_type >= ELEMENT_TYPE_COUNT or not 0 <= view.segment < self.segment_count:
            return False
        view.offset, view.indices = self.position[0], self.position + 1
        view.axes = view.indices + 2 * view.index_count
        self.position += 1 + 2 * pair_count
        for pair in range(pair_count):
            if pair < view.index_count or view.register_extents >> pair - view.index_count & 1:
                if not self.use_register(view.indices[2 * pair]):
                    return False
            if not -MAX_ELEMENTS <= view.indices[2 * pair + 1] <= MAX_ELEMENTS:
                return False
        view.fixed = not (view.index_count or view.register_extents)
        if view.fixed:
            view.span = span_of(view, NULL)
        return True

    cdef bint use_register(self, int64_t number) noexcept:
        if not 0 <= number < REGISTER_COUNT:
            return False
        self.register_count = max(self.register_count, number + 1)
        return True
