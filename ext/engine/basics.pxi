# Time and storage, which every part of the engine needs.

cdef extern from *:
    ctypedef long long wide "__int128"
    bint likely(bint) noexcept nogil
    int trailing_zeros "__builtin_ctzll"(uint64_t) noexcept nogil
    int count_ones "__builtin_popcount"(uint32_t) noexcept nogil
    int leading_zeros "__builtin_clzll"(uint64_t) noexcept nogil

# Times stay below this, so that a few of them can be added without overflow. It is 26 days.
cdef extern from *:
    const int64_t END_OF_TIME "(1LL << 61)"

NEVER = END_OF_TIME


# Picoseconds for each cycle or byte, as an exact fraction.
cdef struct Period:
    int64_t numerator
    int64_t denominator


cdef Period period_of(fraction) except *:
    cdef int64_t numerator = fraction.numerator, denominator = fraction.denominator
    return Period(numerator, denominator)


cdef inline int64_t duration(Period period, int64_t count) noexcept:
    if period.denominator == 1 and (count | period.numerator) >> 30 == 0:
        return count * period.numerator
    cdef wide time = (<wide>count * period.numerator + period.denominator - 1) // period.denominator
    return <int64_t>time if time < END_OF_TIME else END_OF_TIME


CLOCK_ENDS = "the run outlasts the simulator's clock, which ends after 26 days"


cdef int out_of_time() except -1:
    raise InputError(CLOCK_ENDS)


# AddressSanitizer sees an overrun only where it knows of the bounds.
cdef extern from *:
    """
    #ifdef __SANITIZE_ADDRESS__
    #include <sanitizer/asan_interface.h>
    #define SANITIZED 1
    #else
    #define SANITIZED 0
    #define ASAN_POISON_MEMORY_REGION(start, size)
    #define ASAN_UNPOISON_MEMORY_REGION(start, size)
    #endif
    """
    const bint SANITIZED
    void forbid "ASAN_POISON_MEMORY_REGION"(void* start, size_t size) noexcept
    void allow "ASAN_UNPOISON_MEMORY_REGION"(void* start, size_t size) noexcept


cdef extern from *:
    """
    #include <sys/mman.h>
    #ifndef MADV_HUGEPAGE
    #define MADV_HUGEPAGE MADV_NORMAL
    #endif
    """
    const int MADV_HUGEPAGE
    int madvise(void* start, size_t size, int advice) noexcept


cdef enum:
    SLAB_BYTES = 1 << 16
    HUGE_PAGE_BYTES = 1 << 21


cdef void* in_huge_pages(void* memory, size_t size) noexcept:
    """For memory that is all going to be touched, which then costs fewer faults and TLB misses."""
    cdef size_t gap = -<size_t>memory % HUGE_PAGE_BYTES
    if size >= gap + HUGE_PAGE_BYTES:
        madvise(<char*>memory + gap, size - gap, MADV_HUGEPAGE)
    return memory


@cython.final
cdef class Arena:
    """Zeroed memory that lasts as long as the run. Untouched pages cost nothing."""

    cdef void** slabs  # Each starts with a pointer to the one before.
    cdef char* spare
    cdef size_t spare_bytes, small_bytes
    cdef int64_t committed_bytes, usable_bytes

    def __cinit__(self):
        self.usable_bytes = limits.usable_memory_bytes()

    def __dealloc__(self):
        cdef void** slab
        while self.slabs != NULL:
            slab, self.slabs = self.slabs, <void**>self.slabs[0]
            free(slab)

    cdef inline int commit(self, int64_t size) except -1:
        """Count memory that is going to be touched, as far as a program decides how much."""
        self.committed_bytes += size
        if self.committed_bytes > self.usable_bytes:
            limits.check_memory(self.committed_bytes, "the tensors and messages so far")
        return 0

    cdef void* allocate(self, size_t size) except NULL:
        if SANITIZED:
            return self.add_slab(size)
        size = max(size + 31, <size_t>32) & ~<size_t>31  # So that no vector straddles cache lines.
        if size > SLAB_BYTES // 8:
            return self.add_slab(size)
        if size > self.spare_bytes:
            self.spare_bytes = max(<size_t>SLAB_BYTES, self.small_bytes)
            self.spare = <char*>in_huge_pages(self.add_slab(self.spare_bytes), self.spare_bytes)
            self.small_bytes += self.spare_bytes
        self.spare += size
        self.spare_bytes -= size
        return self.spare - size

    cdef char* add_slab(self, size_t size) except NULL:
        cdef void** slab = <void**>calloc(1, size + 128)
        if slab == NULL:
            raise MemoryError(f"this computer cannot provide another {size:,} bytes")
        slab[0], self.slabs = self.slabs, slab
        cdef char* start = <char*>((<size_t>slab + 127) & ~<size_t>63)  # On a cache line.
        forbid(slab + 1, start - <char*>(slab + 1))
        forbid(start + size, <char*>slab + 128 - start)
        return start


cdef void* resized(void* memory, size_t size) except NULL:
    memory = realloc(memory, size)
    if memory == NULL:
        raise MemoryError(f"this computer cannot provide {size:,} bytes")
    return memory
