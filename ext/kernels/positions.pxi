# Instructions that work with positions: gather, scatter, enumerate and random.

cdef const char* OUTSIDE_TABLE = "an index is outside the table"


cdef inline int table_slot(int opcode) noexcept:
    """Which operand is a table, or -1. The index follows it."""
    return 1 if opcode == OP_GATHER else 0 if opcode == OP_SCATTER else -1


cdef void with_first_row(Operand* aligned, const Operand* operands, int table) noexcept:
    """A lookup's operands with the table cut to one row, so that all have the same axes."""
    cdef int axis
    memmove(aligned, operands, 3 * sizeof(Operand))
    aligned[table].rank -= 1
    for axis in range(aligned[table].rank):
        aligned[table].extents[axis] = operands[table].extents[axis + 1]
        aligned[table].strides[axis] = operands[table].strides[axis + 1]


cdef vectorised _locate(
    int64_t* offsets, const Operand* operands, int table, const Tile* tile, Outcome* outcome
) noexcept:
    """The offsets in the table that a tile's indices pick."""
    cdef int64_t rows = operands[table].extents[0], pitch = operands[table].strides[0]
    cdef int64_t buffer[CHUNK]
    cdef int64_t signs = 0, n = tile.size, i
    cdef Patch patch
    cut_patch(&patch, operands, tile, table + 1)
    cdef const int64_t* index = <const int64_t*>fetch(buffer, INT64, &patch)
    list_offsets(offsets, tile, table)
    for i in range(n):
        signs |= index[i] | (rows - 1 - index[i])
        offsets[i] += index[i] * pitch
    if signs < 0:
        outcome.fault = OUTSIDE_TABLE


cdef inline int64_t _pick(
    const Patch* y, const source_t* table, int element_type, const int64_t* offsets
) noexcept:
    cdef source_t picked[CHUNK]
    cdef int64_t i
    for i in range(y.size):
        picked[i] = table[offsets[i]]
    return store(y, picked, element_type)


cdef int64_t _gather(const Operand* operands, const Tile* tile, const int64_t* offsets) noexcept:
    cdef const char* table = operands[1].data
    cdef int element_type = operands[1].element_type
    cdef Patch y
    cut_patch(&y, operands, tile, 0)
    if element_type == FLOAT32:
        return _pick(&y, <const float*>table, element_type, offsets)
    if element_type == INT8:
        return _pick(&y, <const int8_t*>table, element_type, offsets)
    if element_type == INT16:
        return _pick(&y, <const int16_t*>table, element_type, offsets)
    if element_type == INT32:
        return _pick(&y, <const int32_t*>table, element_type, offsets)
    return _pick(&y, <const int64_t*>table, element_type, offsets)


cdef inline int64_t _place(
    int function, target_t* table, const int64_t* offsets, const total_t* x, int64_t n
) noexcept:
    cdef int64_t overflows = 0, i
    cdef total_t value
    for i in range(n):
        value = <total_t>table[offsets[i]] + x[i] if function == UPDATE_ADD else x[i]
        overflows += put(&table[offsets[i]], value)
    return overflows


cdef inline int64_t _place_in(
    int function, const Operand* table, const int64_t* offsets, const total_t* x, int64_t n
) noexcept:
    if table.element_type == FLOAT32:
        return _place(function, <float*>table.data, offsets, x, n)
    if table.element_type == INT8:
        return _place(function, <int8_t*>table.data, offsets, x, n)
    if table.element_type == INT16:
        return _place(function, <int16_t*>table.data, offsets, x, n)
    if table.element_type == INT32:
        return _place(function, <int32_t*>table.data, offsets, x, n)
    return _place(function, <int64_t*>table.data, offsets, x, n)


cdef int64_t _scatter(
    int function, const Operand* operands, const Tile* tile, const int64_t* offsets
) noexcept:
    cdef int64_t buffer[CHUNK]
    cdef Patch x
    cut_patch(&x, operands, tile, 2)
    if x.element_type == FLOAT32 or operands[0].element_type == FLOAT32:
        return _place_in(
            function, operands, offsets, <const float*>fetch(buffer, FLOAT32, &x), x.size
        )
    return _place_in(function, operands, offsets, <const int64_t*>fetch(buffer, INT64, &x), x.size)


cdef int run_lookup(int opcode, int function, const Operand* operands, Outcome* outcome) except -1:
    cdef int table = table_slot(opcode)
    cdef Operand aligned[3]
    cdef int64_t offsets[CHUNK]
    cdef Nest nest
    cdef Tile tile
    with_first_row(aligned, operands, table)
    nest_over(&nest, aligned, 3)
    merge_axes(&nest)
    first_tile(&tile, &nest, CHUNK)
    while True:
        _locate(offsets, operands, table, &tile, outcome)
        if outcome.fault:
            return 0
        if opcode == OP_GATHER:
            outcome.overflows += _gather(operands, &tile, offsets)
        else:
            outcome.overflows += _scatter(function, operands, &tile, offsets)
        if not next_tile(&tile):
            return 0
        PyErr_CheckSignals()


cdef void run_sequence(
    int opcode, int function, const Operand* operands, uint64_t key, Outcome* outcome
) noexcept:
    """`enumerate` and `random`, whose values are functions of a position's number."""
    cdef int64_t integers[CHUNK]
    cdef float reals[CHUNK]
    cdef int64_t done = 0, i
    cdef bint normal = function == DISTRIBUTION_NORMAL
    cdef uint64_t bits
    cdef Nest nest
    cdef Tile tile
    cdef Patch y, first
    nest_over(&nest, operands, operand_counts[opcode])
    merge_axes(&nest)
    first_tile(&tile, &nest, CHUNK)
    while done < nest.size:
        cut_patch(&y, operands, &tile, 0)
        if opcode == OP_ENUMERATE:
            cut_patch(&first, operands, &tile, 1)
            load(integers, INT64, &first)
            for i in range(tile.size):
                integers[i] += done + i
            outcome.overflows += store(&y, integers, INT64)
        else:
            for i in range(tile.size):
                bits = draw(key, done + i)
                reals[i] = normal_from(bits) if normal else uniform_from(bits)
            outcome.overflows += store(&y, reals, FLOAT32)
        done += tile.size
        next_tile(&tile)
