# Contraction, as a batch of matrix products. A block that strides cannot describe is packed.
#
# Integers go through reals too, in blocks so shallow that every partial sum is exact.

cdef enum:
    BLOCK_SIDE = 512
    THIN_BLOCK_SIZE = 16384  # A block that is used only once should not leave the cache.
    MIN_MATRIX_MACS = 128  # A batch of smaller products is summed side by side.


# One of the two factors. It has the axes of its own nest, and those of the depth.
cdef struct Factor:
    int slot
    Nest own
    Tile tile
    char* buffer
    const char* packed  # The first element of the block that the buffer holds.
    int64_t packed_rows, packed_columns


cdef struct Product:
    const Operand* operands
    bint onto_result
    int matrix_type  # FLOAT32 or FLOAT64.
    int total_type  # FLOAT32 or INT64, for sums over several blocks.
    int64_t exact_depth
    Factor factors[2]
    Factor* left  # Its own axes are the rows.
    Factor* right  # Its own axes are the columns.
    Nest batch_nest, depth_nest
    Tile batch, depth
    char* partial
    char* total


cdef inline void _classify_axes(Product* job) noexcept:
    """An axis is summed, or one factor's own, or counts the products of a batch."""
    cdef Nest nest
    cdef const Axis* axis
    cdef int index
    nest_over(&nest, job.operands, 3)
    clear_nest(&job.batch_nest)
    clear_nest(&job.depth_nest)
    for index in range(2):
        job.factors[index].slot = index + 1
        clear_nest(&job.factors[index].own)
    for index in range(nest.rank):
        axis = &nest.axes[index]
        if not axis.strides[0]:
            add_axis(&job.depth_nest, axis)
        elif axis.strides[1] and axis.strides[2]:
            add_axis(&job.batch_nest, axis)
        else:
            add_axis(&job.factors[axis.strides[2] != 0].own, axis)
    follow_memory(&job.depth_nest, 2)
    for index in range(2):
        follow_memory(&job.factors[index].own, 0)


cdef inline void _choose_types(Product* job) noexcept:
    """Leaves an exact depth of 0 if the integers are too wide for any real."""
    cdef int64_t product_bits = 8 * (
        element_bytes(job.operands[1].element_type) + element_bytes(job.operands[2].element_type)
    ) - 2
    job.matrix_type, job.total_type, job.exact_depth = FLOAT32, INT64, MAX_DEPTH
    if sums_reals(job.operands, 3, job.onto_result):
        job.total_type = FLOAT32
    elif product_bits > DBL_MANT_DIG:
        job.exact_depth = 0
    elif product_bits > FLT_MANT_DIG or (1 << (FLT_MANT_DIG - product_bits)) < MAX_DEPTH:
        job.matrix_type = FLOAT64
        job.exact_depth = min(<int64_t>1 << (DBL_MANT_DIG - product_bits), MAX_DEPTH)


cdef inline bint _makes_matrices(const Product* job) noexcept:
    cdef int64_t macs = job.factors[0].own.size * job.factors[1].own.size * job.depth_nest.size
    if macs == 0 or job.exact_depth == 0:
        return False
    if job.batch_nest.size <= 1:
        return job.batch_nest.size == 1
    # Vectors whose elements interleave in memory, as with channels last, are better taken together.
    return macs >= MIN_MATRIX_MACS and not (
        min(job.factors[0].own.size, job.factors[1].own.size) == 1
        and job.batch_nest.axes[0].extent >= 16
        and job.batch_nest.axes[0].strides[0] == job.batch_nest.axes[0].strides[1] == 1
    )


cdef inline void _choose_blocks(Product* job) noexcept:
    """Columns are the result's faster axes for BLAS, and else the longer side."""
    cdef const Nest* x = &job.factors[0].own
    cdef const Nest* w = &job.factors[1].own
    cdef int64_t rows = BLOCK_SIDE, columns = 2 * BLOCK_SIDE, depth = job.exact_depth
    cdef bint large = suits_blas(x.size, w.size, job.depth_nest.size)
    cdef bint swapped = (
        llabs(x.axes[0].strides[0]) < llabs(w.axes[0].strides[0]) if large else x.size > w.size
    )
    job.left, job.right = &job.factors[swapped], &job.factors[not swapped]
    if not large and job.right.own.size * job.depth_nest.size > THIN_BLOCK_SIZE:
        if _lies_along_depth(job, job.right):
            columns = min(columns, THIN_BLOCK_SIZE // min(job.depth_nest.size, depth))
        else:
            depth = min(depth, THIN_BLOCK_SIZE // min(job.right.own.size, columns))
    first_tile(&job.batch, &job.batch_nest, 1)
    first_tile(&job.depth, &job.depth_nest, depth)
    first_tile(&job.right.tile, &job.right.own, columns)
    if not large and job.left.own.size > BLAS_MIN_SIDE:
        rows = min(rows, THIN_BLOCK_SIZE // 4 // job.right.tile.size)
    first_tile(&job.left.tile, &job.left.own, rows)


cdef inline bint _lies_along_depth(const Product* job, const Factor* factor) noexcept:
    return walking_cost(&job.depth_nest, factor.slot) < walking_cost(&factor.own, factor.slot)


cdef inline int _allot_buffers(Product* job, Scratch* scratch) except -1:
    cdef int64_t width = element_bytes(job.matrix_type)
    cdef int64_t results = job.left.tile.size * job.right.tile.size
    cdef int64_t left_size = job.left.tile.size * job.depth.size
    cdef int64_t right_size = job.right.tile.size * job.depth.size
    job.total = reserve(scratch, results * 8 + (results + left_size + right_size) * width)
    job.partial = job.total + results * 8
    job.left.buffer = job.partial + results * width
    job.right.buffer = job.left.buffer + left_size * width
    job.left.packed = job.right.packed = NULL
    return 0


cdef inline bint _cut_block(
    Patch* block, Matrix* matrix, const Product* job, int slot, const Tile* slow, const Tile* fast
) noexcept:
    """An operand's block. If it is a matrix as it lies, with arrays for rows, give that too."""
    cut_patch(block, job.operands, &job.batch, slot)
    extend_patch(block, fast, slot)
    cdef bint rows_are_arrays = is_array_of(block, job.matrix_type)
    extend_patch(block, slow, slot)
    matrix[0] = Matrix(block.data, job.matrix_type, slow.size, fast.size, fast.size, 1)
    if not rows_are_arrays or is_array_of(block, job.matrix_type):
        return rows_are_arrays
    if block.rank != 2 or block.extents[0] != fast.size or block.strides[1] < fast.size:
        return False
    matrix.row_step = block.strides[1]
    return block.strides[0] == 1


cdef inline void _factor_matrix(
    Matrix* matrix, const Product* job, Factor* factor, bint depth_is_rows
) noexcept:
    """A factor's present block: where it lies if strides allow, else packed in its buffer."""
    cdef bint along = _lies_along_depth(job, factor)
    cdef const Tile* slow = &job.depth
    cdef const Tile* fast = &factor.tile
    cdef Patch block
    if along:
        slow, fast = fast, slow
    if not _cut_block(&block, matrix, job, factor.slot, slow, fast):
        if not (
            factor.packed == block.data
            and factor.packed_rows == slow.size
            and factor.packed_columns == fast.size
        ):
            load(factor.buffer, job.matrix_type, &block)
            factor.packed = block.data
            factor.packed_rows, factor.packed_columns = slow.size, fast.size
        matrix.data, matrix.row_step = factor.buffer, fast.size
    if along == depth_is_rows:
        matrix.rows, matrix.columns = matrix.columns, matrix.rows
        matrix.row_step, matrix.column_step = matrix.column_step, matrix.row_step


cdef int _multiply_blocks(Product* job, const Matrix* result) except -1:
    cdef Matrix a, b
    _factor_matrix(&a, job, job.left, False)
    _factor_matrix(&b, job, job.right, True)
    multiply_matrices(result, &a, &b)
    return PyErr_CheckSignals()


cdef vectorised _add_partial(total_t* total, const real_t* partial, int64_t n) noexcept:
    cdef int64_t i
    for i in range(n):
        total[i] += <total_t>partial[i]


cdef int _finish_block(Product* job, Outcome* outcome) except -1:
    """Compute the results of the present rows and columns, over the whole depth."""
    cdef Patch y
    cdef Matrix result
    cdef bint in_place = _cut_block(&y, &result, job, 0, &job.left.tile, &job.right.tile)
    cdef bint at_once = job.depth.size == job.depth_nest.size and not job.onto_result
    if at_once and in_place:
        return _multiply_blocks(job, &result)
    result.data, result.row_step = job.partial, result.columns
    if at_once:
        _multiply_blocks(job, &result)
        outcome.overflows += store(&y, job.partial, job.matrix_type)
        return 0
    if job.onto_result:
        load(job.total, job.total_type, &y)
    else:
        memset(job.total, 0, y.size * element_bytes(job.total_type))
    while True:
        _multiply_blocks(job, &result)
        if job.total_type == FLOAT32:
            _add_partial(<float*>job.total, <const float*>job.partial, y.size)
        elif job.matrix_type == FLOAT32:
            _add_partial(<int64_t*>job.total, <const float*>job.partial, y.size)
        else:
            _add_partial(<int64_t*>job.total, <const double*>job.partial, y.size)
        if not next_tile(&job.depth):
            break
    outcome.overflows += store(&y, job.total, job.total_type)
    return 0


cdef int run_contraction(int function, const Operand* operands, Outcome* outcome) except -1:
    cdef Product job
    cdef Scratch scratch
    job.operands, job.onto_result = operands, function == UPDATE_ADD
    _classify_axes(&job)
    _choose_types(&job)
    if not _makes_matrices(&job):
        return run_reduction(REDUCTION_SUM, operands, 3, job.onto_result, outcome)
    _choose_blocks(&job)
    _allot_buffers(&job, &scratch)
    try:
        _finish_block(&job, outcome)
        while next_tile(&job.left.tile) or next_tile(&job.right.tile) or next_tile(&job.batch):
            _finish_block(&job, outcome)
    finally:
        free(scratch.heap)
    return 0
