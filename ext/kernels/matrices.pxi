# The product of two matrices of reals: large ones by NumPy's BLAS, small and thin ones here.

cdef enum:
    MAX_DEPTH = 1024  # The most terms that one product sums for each result.
    PARTIAL_SUMS = 16
    BLAS_MIN_SIDE = 4
    BLAS_MIN_MACS = 16384

ctypedef fused real_t:
    float
    double


# One of the two steps is 1, and the other does not make rows or columns overlap.
cdef struct Matrix:
    char* data
    int element_type
    int64_t rows
    int64_t columns
    int64_t row_step
    int64_t column_step


cdef class _BlasThreads:
    """Limits BLAS to one thread from the first large product until the outermost block ends."""

    cdef int depth
    cdef object libraries, limit

    def __enter__(self):
        self.depth += 1

    def __exit__(self, *_):
        self.depth -= 1
        if self.depth == 0 and self.limit is not None:
            self.limit.restore_original_limits()
            self.limit = None

    cdef restrict(self):
        if self.libraries is None:
            from threadpoolctl import ThreadpoolController
            self.libraries = ThreadpoolController().select(user_api="blas")
        if self.limit is None:
            self.limit = self.libraries.limit(limits=1)


cdef _BlasThreads blas_threads = _BlasThreads()
cdef object quiet_matmul = np.errstate(all="ignore")(np.matmul)
cdef object ndarray = np.ndarray, float32 = np.dtype(np.float32), float64 = np.dtype(np.float64)


def single_blas_thread():
    """A context for a run, which spares each large product the setting and restoring of threads.

    Products run on one thread with or without it, since BLAS's rounding depends on the number.
    """
    return blas_threads


cdef object _matrix_array(const Matrix* matrix):
    cdef int64_t width = element_bytes(matrix.element_type)
    cdef int64_t last = (
        (matrix.rows - 1) * matrix.row_step + (matrix.columns - 1) * matrix.column_step
    )
    return ndarray(
        (matrix.rows, matrix.columns),
        float32 if matrix.element_type == FLOAT32 else float64,
        PyMemoryView_FromMemory(matrix.data, (last + 1) * width, PyBUF_WRITE),
        0,
        (matrix.row_step * width, matrix.column_step * width),
    )


cdef inline void _combine_rows(
    real_t* y, const real_t* x, const real_t* w, int64_t pitch, int64_t depth, int64_t n
) noexcept:
    """y = x @ w, where the rows of w are arrays."""
    cdef const real_t* row
    cdef real_t x0, x1, x2, x3
    cdef int64_t k = 0, i
    for i in range(n):
        y[i] = 0
    while k + 4 <= depth:
        row, x0, x1, x2, x3 = w + k * pitch, x[k], x[k + 1], x[k + 2], x[k + 3]
        for i in range(n):
            y[i] += (
                (x0 * row[i] + x1 * row[i + pitch])
                + (x2 * row[i + 2 * pitch] + x3 * row[i + 3 * pitch])
            )
        k += 4
    while k < depth:
        row, x0 = w + k * pitch, x[k]
        for i in range(n):
            y[i] += x0 * row[i]
        k += 1


cdef inline real_t _dot(const real_t* x, const real_t* w, int64_t depth) noexcept:
    cdef real_t sums[PARTIAL_SUMS]
    cdef real_t total = 0
    cdef int64_t k = 0, i
    if depth >= PARTIAL_SUMS:
        for i in range(PARTIAL_SUMS):
            sums[i] = 0
        while k + PARTIAL_SUMS <= depth:
            for i in range(PARTIAL_SUMS):
                sums[i] += x[k + i] * w[k + i]
            k += PARTIAL_SUMS
        for i in range(PARTIAL_SUMS // 4):
            total += (sums[i] + sums[i + 8]) + (sums[i + 4] + sums[i + 12])
    for i in range(k, depth):
        total += x[i] * w[i]
    return total


cdef vectorised _multiply_by_rows(
    real_t* result, int64_t pitch, const Matrix* a, const Matrix* b
) noexcept:
    cdef real_t gathered[MAX_DEPTH]
    cdef const real_t* x
    cdef const real_t* w = <const real_t*>b.data
    cdef int64_t depth = a.columns, row, i
    for row in range(a.rows):
        x = <const real_t*>a.data + row * a.row_step
        if a.column_step != 1:
            for i in range(depth):
                gathered[i] = x[i * a.column_step]
            x = gathered
        if b.row_step == 1 and (b.column_step != 1 or b.columns == 1):
            for i in range(b.columns):
                result[row * pitch + i] = _dot(x, w + i * b.column_step, depth)
        else:
            _combine_rows(result + row * pitch, x, w, b.row_step, depth, b.columns)


cdef inline bint suits_blas(int64_t rows, int64_t columns, int64_t depth) noexcept:
    return min(rows, columns, depth) >= BLAS_MIN_SIDE and rows * columns * depth >= BLAS_MIN_MACS


cdef int multiply_matrices(const Matrix* result, const Matrix* a, const Matrix* b) except -1:
    """result = a @ b. All have one type, and the result's rows are arrays."""
    if suits_blas(a.rows, b.columns, a.columns):
        left, right = _matrix_array(a), _matrix_array(b)
        if a.data == b.data:  # NumPy would notice, and take a routine that rounds otherwise.
            right = right.copy("K")
        with blas_threads:
            blas_threads.restrict()
            quiet_matmul(left, right, _matrix_array(result))
    elif result.element_type == FLOAT32:
        _multiply_by_rows(<float*>result.data, result.row_step, a, b)
    else:
        _multiply_by_rows(<double*>result.data, result.row_step, a, b)
    return 0
