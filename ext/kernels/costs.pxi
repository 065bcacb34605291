# The cycles of an instruction on each kind of coprocessor. `docs/coprocessors.md` has the rules.
#
# A cost follows from extents, strides and types alone, so that a timing-only run is exact.

cdef enum:
    NUMBER = -1  # In place of the element type of a register, a constant or a view without axes.
    RESULT_MOVES = 1
    INPUTS_MOVE = 2
    WEIGHTS_MOVE = 4


# An instruction as a nest of loops. `moves` has, for each loop, a bit for each operand it moves in.
cdef struct Task:
    int opcode, function
    int loop_count
    int64_t positions
    const int64_t* extents
    const int64_t* moves
    int types[MAX_OPERANDS]
    int64_t spans[MAX_OPERANDS]  # In elements.
    bint weights_in_place


# `groups` separate products, each of `vectors` vectors of `terms` inputs with `neurons` neurons.
cdef struct Sizes:
    int64_t groups, vectors, terms, neurons


cdef enum Role:
    GROUPS, VECTORS, TERMS, NEURONS


# What an instruction does at one position.
cdef struct Steps:
    int multiplications, others


cdef inline int64_t cycles_of(const Design* design, const Task* task) noexcept:
    cdef int128_t cycles, memory_cycles, startup = design.startup_cycles
    if design.kind == NONE:
        cycles, startup = _software_cycles(task), 0
    elif task.opcode != OP_CONTRACT:
        cycles = _elementwise_cycles(design, task)
    elif design.kind == SYSTOLIC:
        cycles = _systolic_cycles(design, _sizes_of(task))
        startup *= cycles == 0  # Filling the array is a product's start-up.
    elif design.kind == ANALOG:
        cycles = _analog_cycles(design, _sizes_of(task), task.weights_in_place)
    else:
        cycles = _lane_product_cycles(design, task, _sizes_of(task))
    if design.memory_cycles:
        memory_cycles = <int128_t>_bytes_moved(task) * design.memory_cycles
        cycles = max(cycles, (memory_cycles + design.memory_bytes - 1) // design.memory_bytes)
    return <int64_t>min(startup + cycles, <int128_t>(INT64_MAX // 2))


cdef object peak_of(const Design* design):
    """The MACs a cycle that no product exceeds, as a fraction."""
    cdef int64_t cells = design.rows * design.columns
    if design.kind == NONE:
        return Fraction(1, _software_step_cycles(Steps(1, 1), 2))
    if design.kind == SYSTOLIC or design.kind == ANALOG:
        return Fraction(cells, design.settling_cycles if design.kind == ANALOG else 1)
    return Fraction(design.lanes, _mac_cycles(design, 8, 8, 1))


cdef inline Role role_of(int64_t moves) noexcept:
    """What a loop of a product counts."""
    if not moves & RESULT_MOVES:
        return TERMS
    if not moves & WEIGHTS_MOVE:
        return VECTORS
    return GROUPS if moves & INPUTS_MOVE else NEURONS


cdef inline Sizes _sizes_of(const Task* task) noexcept:
    cdef int64_t sizes[4]
    cdef int loop
    sizes[:] = [1, 1, 1, 1]
    for loop in range(task.loop_count):
        sizes[<int>role_of(task.moves[loop])] *= task.extents[loop]
    return Sizes(sizes[<int>GROUPS], sizes[<int>VECTORS], sizes[<int>TERMS], sizes[<int>NEURONS])


cdef inline int128_t _lane_product_cycles(
    const Design* design, const Task* task, Sizes sizes
) noexcept:
    cdef int64_t turns = ceil_div(sizes.groups * sizes.neurons, design.lanes)
    cdef int64_t each = 1
    if not design.plain:
        each = _mac_cycles(design, _bits(task, 1), _bits(task, 2), sizes.terms)
    return <int128_t>(sizes.vectors * turns * sizes.terms) * each


cdef inline int64_t _mac_cycles(
    const Design* design, int64_t x_bits, int64_t w_bits, int64_t terms
) noexcept:
    cdef int64_t cycles = _multiplication_cycles(design, x_bits, w_bits)
    if design.kind == BIT_SERIAL:  # The sum is as wide as it must be to stay exact.
        cycles += x_bits + w_bits + _ceil_log2(max(terms, 1))
    return cycles


cdef inline int64_t _multiplication_cycles(const Design* design, int64_t a, int64_t b) noexcept:
    """Wider factors are multiplied piece by piece, whichever way round is quicker."""
    if design.kind == BIT_SERIAL:
        return a * b
    return min(
        ceil_div(a, design.input_bits) * ceil_div(b, design.weight_bits),
        ceil_div(b, design.input_bits) * ceil_div(a, design.weight_bits),
    )


cdef int128_t _systolic_cycles(const Design* design, Sizes sizes) noexcept:
    """Each block of weights is shifted in, the vectors pass through, and the last sums drain."""
    cdef int128_t blocks = ceil_div(sizes.terms, design.rows)
    blocks *= ceil_div(sizes.neurons, design.columns) * sizes.groups
    cdef int64_t alone = 2 * design.rows + design.columns + sizes.vectors - 2
    cdef int64_t interval = max(sizes.vectors, design.rows) if design.double_buffered else alone
    return (blocks - 1) * interval + alone - 1 if blocks and sizes.vectors else 0


cdef int128_t _analog_cycles(const Design* design, Sizes sizes, bint weights_in_place) noexcept:
    cdef int128_t strips = sizes.groups * ceil_div(sizes.neurons, design.columns)
    cdef int128_t readings = strips * ceil_div(sizes.terms, design.rows) * sizes.vectors
    cdef int128_t rows_written = 0 if weights_in_place else strips * sizes.terms
    return readings * design.settling_cycles + rows_written * design.write_cycles


cdef inline int128_t _elementwise_cycles(const Design* design, const Task* task) noexcept:
    cdef int64_t positions = task.positions, each = 1, adding = 1, row = 1
    cdef int64_t turns = ceil_div(positions, design.lanes)
    cdef Steps steps
    cdef int loop
    if not design.packed:
        for loop in range(task.loop_count):
            row = task.extents[loop] if task.extents[loop] > 1 else row
        turns = positions // row * ceil_div(row, design.lanes)
    if design.kind == BIT_SERIAL or not design.fused:
        steps = _steps_of(task)
        adding = _widest(task) if design.kind == BIT_SERIAL else 1
        each = steps.others * adding + steps.multiplications * _multiplication_cycles(
            design, _bits(task, 1), _bits(task, 2)
        )
    cdef int64_t tree = _ceil_log2(design.lanes) if task.opcode == OP_REDUCE else 0
    return <int128_t>turns * each + tree * adding


cdef int128_t _software_cycles(const Task* task) noexcept:
    """A plain loop of the processor's own instructions, which keeps a sum in a register."""
    cdef int slot, loads = 0
    for slot in range(1, operand_counts[task.opcode]):
        loads += task.types[slot] != NUMBER
    cdef int64_t positions = task.positions
    cdef int64_t results = positions if task.opcode == OP_SCATTER else _elements(task, RESULT_MOVES)
    cdef int64_t storing = processor_cycles[OP_STORE] + _adds(task) * processor_cycles[OP_LOAD]
    return <int128_t>positions * _software_step_cycles(_steps_of(task), loads) + results * storing


cdef int64_t _software_step_cycles(Steps steps, int loads) noexcept:
    return (
        loads * processor_cycles[OP_LOAD]
        + steps.multiplications * processor_cycles[OP_MUL]
        + steps.others * processor_cycles[OP_ADD]
        + processor_cycles[OP_LOOP]
    )


cdef Steps _steps_of(const Task* task) noexcept:
    cdef int opcode = task.opcode, function = task.function
    cdef bint smooth = opcode == OP_ACTIVATE and function >= ACTIVATION_SIGMOID
    if smooth or opcode == OP_RANDOM or (opcode == OP_LANE and function == ARITHMETIC_POW):
        return Steps(8, 8)  # A polynomial.
    if opcode == OP_LANE and function in (ARITHMETIC_DIV, ARITHMETIC_MOD):
        return Steps(4, 0)
    if opcode == OP_LANE and function == ARITHMETIC_MUL:
        return Steps(1, 0)
    if opcode == OP_CONTRACT or opcode == OP_MULADD:
        return Steps(1, 1)
    if opcode == OP_CONVERT:
        return Steps(1, 2)
    return Steps(0, 2 if opcode == OP_CLAMP else 1)


cdef int64_t _bytes_moved(const Task* task) noexcept:
    """Each element once, as if the coprocessor could keep all that it has read."""
    cdef int64_t total = 0, elements
    cdef int slot
    for slot in range(operand_counts[task.opcode]):
        if task.types[slot] == NUMBER or (slot == 2 and task.weights_in_place):
            continue
        elements = min(_elements(task, 1 << slot), max(task.spans[slot], 0))
        if slot == table_slot(task.opcode):
            elements = task.positions
        total += elements * element_bytes(task.types[slot]) * (1 + (slot == 0 and _adds(task)))
    return total


cdef inline bint _adds(const Task* task) noexcept:
    return task.opcode in (OP_CONTRACT, OP_SCATTER) and task.function == UPDATE_ADD


cdef inline int64_t _elements(const Task* task, int moving) noexcept:
    """The positions of the loops that move in an operand."""
    cdef int64_t count = 1
    cdef int loop
    for loop in range(task.loop_count):
        if task.moves[loop] & moving:
            count *= task.extents[loop]
    return count


cdef inline int64_t _bits(const Task* task, int slot) noexcept:
    """A number, or an operand that the instruction lacks, is as wide as the widest view."""
    if slot >= operand_counts[task.opcode] or task.types[slot] == NUMBER:
        return _widest(task)
    return 8 * element_bytes(task.types[slot])


cdef int64_t _widest(const Task* task) noexcept:
    cdef int64_t size = 0
    cdef int slot
    for slot in range(operand_counts[task.opcode]):
        if task.types[slot] != NUMBER:
            size = max(size, element_bytes(task.types[slot]))
    return 8 * size if size else 32


cdef inline int64_t _ceil_log2(int64_t number) noexcept:
    cdef int64_t bits = 0
    while (number - 1) >> bits:
        bits += 1
    return bits
