# Elementwise instructions: a tile's sources become arrays of float32, int32 or int64, one short
# loop computes on them, and the result is stored.

ctypedef fused lane_t:
    float
    int32_t
    int64_t

# The types in which sums are kept.
ctypedef fused total_t:
    float
    int64_t

cdef enum:
    SAFE_BITS = 61  # Three numbers of this size can be added.

cdef const char* DIVISION_BY_ZERO = "an integer is divided by zero"


cdef vectorised _activate(int function, lane_t* y, const lane_t* x, int64_t n) noexcept:
    """The activations that take integers to integers."""
    cdef lane_t zero = 0, one = 1
    cdef int64_t i
    if function == ACTIVATION_SIGN:
        for i in range(n):
            y[i] = one if x[i] >= zero else -one
    elif function == ACTIVATION_STEP:
        for i in range(n):
            y[i] = one if x[i] > zero else zero
    elif function == ACTIVATION_RAMP:
        for i in range(n):
            y[i] = smaller[lane_t](larger[lane_t](x[i], -one), one)
    elif function == ACTIVATION_RELU:
        for i in range(n):
            y[i] = zero if x[i] <= zero else x[i]
    elif function == ACTIVATION_ABS:
        for i in range(n):
            y[i] = zero - x[i] if x[i] <= zero else x[i]
    elif function == ACTIVATION_NEG:
        for i in range(n):
            y[i] = -x[i]
    elif lane_t is float:
        _activate_reals(function, y, x, n)
    else:
        memmove(y, x, n * sizeof(lane_t))  # Integers have no fraction to round.


cdef vectorised _activate_reals(int function, float* y, const float* x, int64_t n) noexcept:
    cdef int64_t i
    if function == ACTIVATION_ROUND:
        for i in range(n):
            y[i] = rintf(x[i])
    elif function == ACTIVATION_FLOOR:
        for i in range(n):
            y[i] = floorf(x[i])
    elif function == ACTIVATION_TRUNC:
        for i in range(n):
            y[i] = truncf(x[i])
    elif function == ACTIVATION_SIGMOID:
        for i in range(n):
            y[i] = real_sigmoid(x[i])
    elif function == ACTIVATION_TANH:
        for i in range(n):
            y[i] = real_tanh(x[i])
    elif function == ACTIVATION_ARCTAN:
        for i in range(n):
            y[i] = <float>(M_2_PI * atan(x[i]))
    elif function == ACTIVATION_EXP:
        for i in range(n):
            y[i] = real_exp(x[i])
    elif function == ACTIVATION_LOG:
        for i in range(n):
            y[i] = logf(x[i])
    elif function == ACTIVATION_SQRT:
        for i in range(n):
            y[i] = sqrtf(x[i])
    elif function == ACTIVATION_ERF:
        for i in range(n):
            y[i] = real_erf(x[i])


cdef vectorised _arithmetic(
    int function, lane_t* y, const lane_t* a, const lane_t* b, int64_t n, Outcome* outcome
) noexcept:
    cdef int64_t i
    if function == ARITHMETIC_ADD:
        for i in range(n):
            y[i] = a[i] + b[i]
    elif function == ARITHMETIC_SUB:
        for i in range(n):
            y[i] = a[i] - b[i]
    elif function == ARITHMETIC_MUL:
        for i in range(n):
            y[i] = a[i] * b[i]
    elif function == ARITHMETIC_MIN:
        for i in range(n):
            y[i] = smaller[lane_t](a[i], b[i])
    elif function == ARITHMETIC_MAX:
        for i in range(n):
            y[i] = larger[lane_t](a[i], b[i])
    elif lane_t is int64_t:
        outcome.fault = _divide_integers(function, y, a, b, n)
    elif lane_t is float:
        _divide_reals(function, y, a, b, n)


cdef inline void _divide_reals(
    int function, float* y, const float* a, const float* b, int64_t n
) noexcept:
    cdef int64_t i
    if function == ARITHMETIC_DIV:
        for i in range(n):
            y[i] = a[i] / b[i]
    elif function == ARITHMETIC_MOD:
        for i in range(n):
            y[i] = real_mod(a[i], b[i])
    elif function == ARITHMETIC_POW:
        for i in range(n):
            y[i] = powf(a[i], b[i])


cdef const char* _divide_integers(
    int function, int64_t* y, const int64_t* a, const int64_t* b, int64_t n
) noexcept:
    """Quotients, remainders and powers: all that can divide by zero. Returns the fault."""
    cdef int64_t i
    for i in range(n):
        if function == ARITHMETIC_POW:
            if a[i] == 0 and b[i] < 0:
                return DIVISION_BY_ZERO
            y[i] = integer_pow(a[i], b[i])
        elif b[i] == 0:
            return DIVISION_BY_ZERO
        elif function == ARITHMETIC_DIV:
            y[i] = integer_div(a[i], b[i])
        else:
            y[i] = integer_mod(a[i], b[i])
    return NULL


cdef vectorised _compare(
    int function, lane_t* y, const lane_t* a, const lane_t* b, int64_t n
) noexcept:
    cdef int64_t i
    if function == CONDITION_GT or function == CONDITION_GE:
        a, b = b, a
    if function == CONDITION_EQ:
        for i in range(n):
            y[i] = a[i] == b[i]
    elif function == CONDITION_NE:
        for i in range(n):
            y[i] = a[i] != b[i]
    elif function == CONDITION_LT or function == CONDITION_GT:
        for i in range(n):
            y[i] = a[i] < b[i]
    else:
        for i in range(n):
            y[i] = a[i] <= b[i]


cdef vectorised _ternary(
    int opcode, lane_t* y, const lane_t* a, const lane_t* b, const lane_t* c, int64_t n
) noexcept:
    cdef lane_t chosen, other
    cdef int64_t i
    if opcode == OP_MULADD:
        for i in range(n):
            y[i] = a[i] * b[i] + c[i]
    elif opcode == OP_CLAMP:
        for i in range(n):
            y[i] = smaller[lane_t](larger[lane_t](a[i], b[i]), c[i])
    else:
        for i in range(n):
            chosen, other = b[i], c[i]
            y[i] = chosen if a[i] != 0 else other


cdef vectorised _convert_reals(float* y, const float** sources, int64_t n, bint whole) noexcept:
    cdef const float* x = sources[0]
    cdef const float* multiplier = sources[1]
    cdef const float* shift = sources[2]
    cdef const float* zero = sources[3]
    cdef float scaled
    cdef int64_t i
    for i in range(n):
        scaled = real_shifted(x[i] * multiplier[i], shift[i])
        y[i] = (rintf(scaled) if whole else scaled) + zero[i]


cdef inline int _magnitude_bits(const int64_t* x, int64_t n) noexcept:
    """No element is further from 0 than 2 to this power."""
    cdef int64_t bits = 0, i
    for i in range(n):
        bits |= x[i] ^ (x[i] >> 63)
    return 64 - leading_zeros(bits) if bits else 0


cdef inline bint _lie_between(const int64_t* x, int64_t n, int64_t low, int64_t high) noexcept:
    cdef int64_t signs = 0, i
    for i in range(n):
        signs |= (x[i] - low) | (high - x[i])
    return signs >= 0


cdef vectorised _convert_integers(
    int64_t* y, const int64_t** sources, int64_t n, int64_t* overflows
) noexcept:
    """Products of 128 bits do not vectorise, so they are the last resort."""
    cdef const int64_t* x = sources[0]
    cdef const int64_t* multiplier = sources[1]
    cdef const int64_t* shift = sources[2]
    cdef const int64_t* zero = sources[3]
    cdef int multiplier_bits = _magnitude_bits(multiplier, n)
    cdef int64_t excess = _magnitude_bits(x, n) + multiplier_bits - SAFE_BITS, i
    cdef int128_t exact
    if _magnitude_bits(zero, n) <= SAFE_BITS and excess + multiplier_bits <= SAFE_BITS:
        if excess <= 0 and _lie_between(shift, n, 1, 62):
            for i in range(n):
                y[i] = shifted_right(x[i] * multiplier[i], shift[i]) + zero[i]
            return
        if excess > 0 and _lie_between(shift, n, excess + 2, excess + 62):
            for i in range(n):
                y[i] = shifted_right(
                    shortened_product(x[i], multiplier[i], excess), shift[i] - excess
                ) + zero[i]
            return
    for i in range(n):
        exact = integer_shifted(<int128_t>x[i] * multiplier[i], shift[i]) + zero[i]
        if exact == <int64_t>exact:
            y[i] = <int64_t>exact
        else:
            y[i] = INT64_MAX if exact > 0 else -INT64_MAX - 1
            overflows[0] += 1


cdef inline void _compute(
    int opcode, int function, lane_t* y, const lane_t** sources, int64_t n, int result_type,
    Outcome* outcome,
) noexcept:
    cdef int64_t overflows = 0
    if opcode == OP_ACTIVATE:
        _activate(function, y, sources[0], n)
    elif opcode == OP_LANE:
        _arithmetic(function, y, sources[0], sources[1], n, outcome)
    elif opcode == OP_COMPARE:
        _compare(function, y, sources[0], sources[1], n)
    elif opcode != OP_CONVERT:
        _ternary(opcode, y, sources[0], sources[1], sources[2], n)
    elif lane_t is float:
        _convert_reals(y, sources, n, result_type != FLOAT32)
    elif lane_t is int64_t:
        _convert_integers(y, sources, n, &overflows)
        if result_type == INT64:  # A narrower store saturates these again, and counts them.
            outcome.overflows += overflows


cdef inline int _domain(int opcode, int function, const Operand* operands) noexcept:
    """The type in which the lanes compute."""
    cdef int slot
    if opcode == OP_ACTIVATE and function >= ACTIVATION_SIGMOID:  # The smooth ones come last.
        return FLOAT32
    if opcode == OP_CONVERT and operands[0].element_type == FLOAT32:
        return FLOAT32
    for slot in range(2 if opcode == OP_SELECT else 1, operand_counts[opcode]):
        if operands[slot].element_type == FLOAT32:
            return FLOAT32
    return INT32 if _stays_within_32_bits(opcode, function, operands) else INT64


cdef inline bint _stays_within_32_bits(int opcode, int function, const Operand* operands) noexcept:
    cdef int slot
    for slot in range(1, operand_counts[opcode]):
        if element_bytes(operands[slot].element_type) > 2:
            return False
    if opcode == OP_LANE:
        return function not in (ARITHMETIC_DIV, ARITHMETIC_MOD, ARITHMETIC_POW)
    return opcode != OP_CONVERT


cdef const void* _fetch_real_mask(int64_t* buffer, const Patch* patch) noexcept:
    """A mask of reals among integers, which rounding would falsify."""
    cdef float reals[CHUNK]
    cdef int64_t i
    load(reals, FLOAT32, patch)
    for i in range(patch.size):
        buffer[i] = reals[i] != 0
    return buffer


cdef void run_lanes(int opcode, int function, const Operand* operands, Outcome* outcome) noexcept:
    cdef int count = operand_counts[opcode], domain = _domain(opcode, function, operands), slot
    cdef int64_t buffers[MAX_OPERANDS][CHUNK + 16]  # Staggered, to use different cache sets.
    cdef const void* sources[MAX_OPERANDS]
    cdef void* y
    cdef const char* fetched[MAX_OPERANDS]  # The first element of what each source holds.
    cdef Nest nest
    cdef Tile tile
    cdef Patch patch
    nest_over(&nest, operands, count)
    follow_memory(&nest, 0)
    first_tile(&tile, &nest, CHUNK)
    memset(fetched, 0, sizeof(fetched))
    while True:
        for slot in range(1, count):
            cut_patch(&patch, operands, &tile, slot)
            if patch.data == fetched[slot]:
                continue
            # A source that is repeated stays loaded, unless this tile holds only part of it.
            fetched[slot] = patch.data if tile.length == tile.full_length else NULL
            if domain == INT64 and patch.element_type == FLOAT32:
                sources[slot - 1] = _fetch_real_mask(buffers[slot], &patch)
            else:
                sources[slot - 1] = fetch(buffers[slot], domain, &patch)
        cut_patch(&patch, operands, &tile, 0)
        y = <void*>patch.data if is_array_of(&patch, domain) else <void*>buffers[0]
        if domain == FLOAT32:
            _compute[float](
                opcode, function, <float*>y, <const float**>sources, tile.size,
                patch.element_type, outcome,
            )
        elif domain == INT32:
            _compute[int32_t](
                opcode, function, <int32_t*>y, <const int32_t**>sources, tile.size,
                patch.element_type, outcome,
            )
        else:
            _compute[int64_t](
                opcode, function, <int64_t*>y, <const int64_t**>sources, tile.size,
                patch.element_type, outcome,
            )
        if outcome.fault:
            return
        if y != patch.data:
            outcome.overflows += store(&patch, y, domain)
        if not next_tile(&tile):
            return
