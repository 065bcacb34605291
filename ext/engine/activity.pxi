# Who sends how much to whom, and when. It is always counted, in tables of a fixed size.

cdef enum:
    GROUP_BITS = 6
    TIME_BINS = 256


@cython.final
cdef class Activity:
    """Groups of nodes and bins of time are powers of two, so that nothing is divided."""

    cdef int64_t matrix[1 << GROUP_BITS][1 << GROUP_BITS]
    cdef int64_t bins[TIME_BINS][2]  # Between nodes, and to or from the host.
    cdef int group_bits, bin_bits
    cdef public int64_t start_ps  # Of the first bin.

    def __cinit__(self, node_count):
        self.group_bits = max((node_count - 1).bit_length() - GROUP_BITS, 0)

    cdef inline void count_message(self, const Message* message) noexcept:
        cdef int32_t source = message.source, target = message.target
        if (source | target) >= 0:
            self.matrix[source >> self.group_bits][target >> self.group_bits] += message.size

    cdef inline void count_bytes(self, int32_t account, int64_t size, int64_t now) noexcept:
        """Count payload as it leaves its source, so that a long message is spread over its time."""
        now -= self.start_ps
        if now >> self.bin_bits >= TIME_BINS:
            self.widen(now)
        self.bins[now >> self.bin_bits][account == IO_ACCOUNT] += size

    cdef void widen(self, int64_t time) noexcept:
        cdef int number, kind
        while time >> self.bin_bits >= TIME_BINS:
            self.bin_bits += 1
            for number in range(TIME_BINS // 2):
                for kind in range(2):
                    self.bins[number][kind] = (
                        self.bins[2 * number][kind] + self.bins[2 * number + 1][kind]
                    )
            memset(self.bins[TIME_BINS // 2], 0, sizeof(self.bins) // 2)

    def between_groups(self, node_count):
        """The nodes in a group, and the payload from each group to each."""
        cdef bytes cells = (<char*>self.matrix)[:sizeof(self.matrix)]
        groups = ((node_count - 1) >> self.group_bits) + 1
        matrix = np.frombuffer(cells, np.int64).reshape(1 << GROUP_BITS, -1)
        return 1 << self.group_bits, matrix[:groups, :groups]

    def over_time(self, int64_t end_ps):
        """The width of a bin, and the rows of the narrowest bins that reach a time."""
        end_ps -= self.start_ps
        self.widen(end_ps)
        cdef bytes cells = (<char*>self.bins)[:sizeof(self.bins)]
        rows = np.frombuffer(cells, np.int64).reshape(TIME_BINS, -1)
        return 1LL << self.bin_bits, rows[:(end_ps >> self.bin_bits) + 1]
