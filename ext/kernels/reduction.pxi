# Reductions, in accumulators of 64 bits. Contractions that make poor matrices are summed here too.

ctypedef fused wide_t:
    double
    int64_t


cdef struct Reduction:
    const Operand* operands  # The result and one source, or two whose products are summed.
    int count
    int function
    bint onto_result
    int domain  # FLOAT64 or INT64.
    Nest kept
    Nest reduced


cdef inline bint _finds_position(int function) noexcept:
    return function == REDUCTION_ARGMAX or function == REDUCTION_ARGMIN


cdef inline bint _finds_largest(int function) noexcept:
    return function == REDUCTION_MAX or function == REDUCTION_ARGMAX


cdef inline bint _beats(int function, wide_t x, wide_t best) noexcept:
    """The first NaN beats everything, as in NumPy."""
    cdef bint no_better = x <= best if _finds_largest(function) else x >= best
    return not (no_better | is_nan[wide_t](best))


cdef inline void _fold(int function, wide_t* totals, const wide_t* x, int64_t n) noexcept:
    cdef int64_t i
    if function == REDUCTION_SUM:
        for i in range(n):
            totals[i] += x[i]
    elif _finds_largest(function):
        for i in range(n):
            totals[i] = larger[wide_t](totals[i], x[i])
    else:
        for i in range(n):
            totals[i] = smaller[wide_t](totals[i], x[i])


cdef vectorised _fold_across(
    int function, wide_t* totals, int64_t* places, const wide_t* x, int64_t n, int64_t position
) noexcept:
    """Take one more element into each of `n` results."""
    cdef int64_t place, i
    if _finds_position(function):
        for i in range(n):
            place = places[i]
            places[i] = position if _beats[wide_t](function, x[i], totals[i]) else place
    _fold(function, totals, x, n)


cdef vectorised _fold_along(
    int function, wide_t* total, int64_t* place, const wide_t* x, int64_t n, int64_t position
) noexcept:
    """Take `n` more elements into one result, by folding their upper half onto the lower."""
    cdef wide_t folded[CHUNK]
    cdef const wide_t* rest = x
    cdef int64_t half, i = 0
    memmove(folded, x, (n - n // 2) * sizeof(wide_t))
    while n > 1:
        half = n // 2
        n -= half
        _fold(function, &folded[0], rest + n, half)
        rest = folded
    if _finds_position(function) and _beats[wide_t](function, folded[0], total[0]):
        while _beats[wide_t](function, folded[0], x[i]):
            i += 1
        place[0] = position + i
    _fold(function, total, &folded[0], 1)


cdef vectorised _multiply(wide_t* products, const wide_t* x, const wide_t* w, int64_t n) noexcept:
    cdef int64_t i
    for i in range(n):
        products[i] = x[i] * w[i]


cdef inline const wide_t* _fetch_terms(
    const Reduction* job, const Tile* kept, const Tile* reduced, wide_t* buffer
) noexcept:
    cdef wide_t weights[CHUNK]
    cdef Patch patch
    cut_patch(&patch, job.operands, kept, 1)
    extend_patch(&patch, reduced, 1)
    cdef const wide_t* x = <const wide_t*>fetch(buffer, job.domain, &patch)
    if job.count == 2:
        return x
    cut_patch(&patch, job.operands, kept, 2)
    extend_patch(&patch, reduced, 2)
    _multiply(buffer, x, <const wide_t*>fetch(weights, job.domain, &patch), patch.size)
    return buffer


cdef inline void _start_totals(const Reduction* job, wide_t* totals, const Patch* y) noexcept:
    cdef wide_t neutral = 0
    cdef int64_t i
    if job.onto_result:
        load(totals, job.domain, y)
        return
    if job.function != REDUCTION_SUM:
        if wide_t is double:
            neutral = -INFINITY if _finds_largest(job.function) else INFINITY
        else:
            neutral = highest_integer(element_bytes(job.operands[1].element_type))
            neutral = ~neutral if _finds_largest(job.function) else neutral
    for i in range(y.size):
        totals[i] = neutral


cdef inline bint _goes_along(const Reduction* job) noexcept:
    """Whether to finish one result at a time, rather than to advance a tile of them together."""
    cdef double overhead = 128  # Cycles for each tile.
    if job.reduced.size == 0:
        return False
    return (
        walking_cost(&job.reduced, 1) + 2 * overhead / job.reduced.size
        < walking_cost(&job.kept, 1) + overhead / job.kept.size
    )


cdef int _reduce(const Reduction* job, wide_t* totals, Outcome* outcome) except -1:
    cdef bint along = _goes_along(job)
    cdef wide_t buffer[CHUNK]
    cdef int64_t places[CHUNK]
    cdef const wide_t* terms
    cdef int64_t position
    cdef Tile kept, reduced
    cdef Patch y
    first_tile(&kept, &job.kept, 1 if along else CHUNK)
    first_tile(&reduced, &job.reduced, CHUNK if along else 1)
    while True:
        cut_patch(&y, job.operands, &kept, 0)
        _start_totals(job, totals, &y)
        if _finds_position(job.function):
            memset(places, 0, kept.size * sizeof(int64_t))
        position = 0
        while position < job.reduced.size:
            terms = _fetch_terms(job, &kept, &reduced, &buffer[0])
            if along:
                _fold_along(job.function, totals, places, terms, reduced.size, position)
            else:
                _fold_across(job.function, totals, places, terms, kept.size, position)
            position += reduced.size
            next_tile(&reduced)
            PyErr_CheckSignals()
        if _finds_position(job.function):
            outcome.overflows += store(&y, places, INT64)
        else:
            outcome.overflows += store(&y, totals, job.domain)
        if not next_tile(&kept):
            return 0


cdef inline bint sums_reals(const Operand* operands, int count, bint onto_result) noexcept:
    cdef int slot
    for slot in range(0 if onto_result else 1, count):
        if operands[slot].element_type == FLOAT32:
            return True
    return False


cdef int run_reduction(
    int function, const Operand* operands, int count, bint onto_result, Outcome* outcome
) except -1:
    cdef double reals[CHUNK]
    cdef int64_t integers[CHUNK]
    cdef Reduction job
    cdef Nest nest
    cdef int axis
    job.operands, job.count, job.function, job.onto_result = operands, count, function, onto_result
    nest_over(&nest, operands, count)
    clear_nest(&job.kept)
    clear_nest(&job.reduced)
    for axis in range(nest.rank):
        add_axis(&job.kept if nest.axes[axis].strides[0] else &job.reduced, &nest.axes[axis])
    if job.kept.size == 0:
        return 0
    follow_memory(&job.kept, 0)
    merge_axes(&job.reduced)
    if sums_reals(operands, count, onto_result):
        job.domain = FLOAT64
        return _reduce(&job, &reals[0], outcome)
    job.domain = INT64
    return _reduce(&job, &integers[0], outcome)
