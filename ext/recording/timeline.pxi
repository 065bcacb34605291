# A recording as slices and arrows for Perfetto.
#
# Perfetto counts nanoseconds. Times are rounded down to those, and each slice has its exact length
# as an argument. Perfetto sorts the events by time, and keeps the file's order among equals.

CATEGORIES = ("compute", "control", "wait", "link", "message", "path")
ARGUMENTS = ("ps", "source", "target", "number", "bytes")
# A slice is named by its layer and a word: one of these, a cause, or a mnemonic.
OWN_WORDS = ("wait", "packets", "sent", "received")

cdef enum Category:
    OF_COMPUTE = 1
    OF_CONTROL
    OF_WAIT
    OF_LINK
    OF_MESSAGE
    OF_PATH


cdef enum:
    ARGUMENT_PS = 1
    ARGUMENT_SOURCE
    ARGUMENT_TARGET
    ARGUMENT_NUMBER
    ARGUMENT_BYTES


cdef enum:
    WORD_WAIT
    WORD_PACKETS
    WORD_SENT
    WORD_RECEIVED
    FIRST_CAUSE_WORD


# The ids of tracks. The host's is followed by the nodes', and those by the links'.
cdef enum:
    MACHINE_TRACK = 1
    PATH_TRACK
    NODES_TRACK
    LINKS_TRACK
    HOST_TRACK


@cython.final
cdef class TimelineWriter:
    """`accounts` has their names. Only what is between two times is written."""

    cdef Perfetto trace
    cdef int64_t from_ps, to_ps, node_count
    cdef int node_bits
    cdef list accounts, words
    cdef int first_words[256]  # By opcode.
    cdef int32_t[:, ::1] names  # By account and word, or 0 until it is first used.
    cdef set links

    def __cinit__(self, Outflow out, str title, node_count, list accounts, from_ps, to_ps):
        self.trace, self.accounts = Perfetto(out, CATEGORIES, ARGUMENTS), accounts
        self.from_ps, self.to_ps, self.links = from_ps, to_ps, set()
        self.node_count, self.node_bits = node_count, node_count.bit_length()
        self.words = [*OWN_WORDS, *CAUSES]
        for row in TABLE:
            self.first_words[<int>row.opcode] = len(self.words)
            self.words += spellings(row)
        self.names = np.zeros((len(accounts), len(self.words)), np.int32)
        self.trace.track(MACHINE_TRACK, 0, 0, title)
        self.trace.track(PATH_TRACK, MACHINE_TRACK, 0, "critical path")
        self.trace.track(NODES_TRACK, MACHINE_TRACK, 1, "nodes")
        self.trace.track(LINKS_TRACK, MACHINE_TRACK, 2, "links")
        for node in range(HOST, self.node_count):
            name = "host" if node == HOST else f"node {node}"
            self.trace.track(node_track(node), NODES_TRACK, node - HOST, name)

    def write_track(self, Reader reader, int64_t start_ps, int64_t io_account):
        """Write a track of a phase. An arrow's `SENDS` track must come before its other end."""
        if reader.role == LINK:
            self.write_link(reader, io_account)
        elif reader.role == WORK:
            self.write_work(reader, start_ps)
        else:
            self.write_marks(reader)

    def write_path(self, Reader steps):
        cdef Record* step = steps.last_within(BY_START, END_OF_TIME)  # They are in reverse.
        while step != NULL:
            if self.begin(PATH_TRACK, step.start, step.end, OF_PATH, step.subject,
                          FIRST_CAUSE_WORD + step.kind):
                self.trace.argument(ARGUMENT_SOURCE, step.message + HOST)
                self.trace.argument(ARGUMENT_TARGET, step.detail + HOST)
                self.end(PATH_TRACK, step.end)
            step = steps.back()

    cdef int write_marks(self, Reader reader) except -1:
        cdef Record* record
        while (record := reader.forward()) != NULL:
            if reader.role == ARRIVALS:
                self.arrow_head(reader.node, record.end, record.message)
            elif carries_data(record) and self.mark(reader.node, record.end, WORD_SENT):
                self.trace.argument(ARGUMENT_TARGET, target_of(record))
                self.trace.argument(ARGUMENT_NUMBER, record.message >> self.node_bits)
                self.trace.argument(ARGUMENT_BYTES, record.detail)
                self.trace.flow(record.message + 1, False)
                self.end(node_track(reader.node), record.end)
        return 0

    cdef int write_work(self, Reader reader, int64_t time) except -1:
        cdef uint64_t track = node_track(reader.node)
        cdef Record* record
        cdef int64_t account, paid
        cdef int word, control_word = FIRST_CAUSE_WORD + <int>CONTROLLING
        while (record := reader.forward()) != NULL and time <= self.to_ps:
            account, word = record.subject, self.first_words[record.kind]
            self.slice(track, time, record.start, OF_CONTROL, account, control_word)
            time = record.end
            if record.kind >= OP_CONTRACT:
                self.slice(track, record.start, time, OF_COMPUTE, account, word + record.detail)
            elif record.kind == OP_SLEEP:
                self.slice(track, record.start, time, OF_WAIT, account, word)
            else:
                paid = time - record.detail
                self.slice(track, record.start, paid, OF_CONTROL, account, word)
                self.slice(track, paid, time, OF_WAIT, account, WORD_WAIT)
            if record.kind == OP_RECEIVE:
                self.arrow_head(reader.node, time, record.message)
        return 0

    cdef int write_link(self, Reader link, int64_t io_account) except -1:
        """Packets or flits that bear one number and follow without a gap make one slice."""
        cdef uint64_t track = self.link_track(link.node, link.target)
        cdef Record* record = link.forward()
        cdef Record run
        while record != NULL and record.start <= self.to_ps:
            run, record = record[0], link.forward()
            while record != NULL and record.start == run.end and record.message == run.message:
                run.end, run.kind, record = record.end, record.kind, link.forward()
            if self.begin(track, run.start, run.end, OF_LINK, run.subject or io_account,
                          WORD_PACKETS):
                self.name_message(run.message)
                self.end(track, run.end)
            if run.kind & DELIVERS:
                self.arrow_head(link.target, run.end + link.latency_ps, run.message)
        return 0

    cdef uint64_t link_track(self, int32_t source, int32_t target) except 0:
        cdef uint64_t track = node_track(target) + (source - HOST + 1) * (self.node_count + 1)
        if track not in self.links:
            self.links.add(track)
            name = " → ".join(["host" if end == HOST else str(end) for end in (source, target)])
            self.trace.track(track, LINKS_TRACK, source - HOST, f"link {name}")
        return track

    cdef inline int arrow_head(self, int32_t node, int64_t time, int64_t message) except -1:
        if self.mark(node, time, WORD_RECEIVED):
            self.name_message(message)
            self.trace.flow(message + 1, True)
            self.end(node_track(node), time)
        return 0

    cdef inline void name_message(self, int64_t message) noexcept:
        self.trace.argument(ARGUMENT_SOURCE, source_of(message, self.node_bits))
        self.trace.argument(ARGUMENT_NUMBER, message >> self.node_bits)

    cdef inline int mark(self, int32_t node, int64_t time, int word) except -1:
        """Open a slice of no length, if it is in the window.

        Perfetto would nest instants of one time in each other, and drop those that get too deep.
        """
        if not self.from_ps <= time <= self.to_ps:
            return 0
        cdef int64_t name = self.name(PLAIN_ACCOUNT, word)
        self.trace.open_event(TYPE_SLICE_BEGIN, node_track(node), time // 1000, OF_MESSAGE, name)
        return 1

    cdef int slice(
        self, uint64_t track, int64_t start, int64_t end, Category kind, int64_t account, int word
    ) except -1:
        return self.begin(track, start, end, kind, account, word) and self.end(track, end)

    cdef inline int begin(
        self, uint64_t track, int64_t start, int64_t end, Category kind, int64_t account, int word
    ) except -1:
        """Open the part of a slice that is in the window, if there is any."""
        start, end = max(start, self.from_ps), min(end, self.to_ps)
        if start >= end:
            return 0
        cdef int64_t name = self.name(account, word)
        self.trace.open_event(TYPE_SLICE_BEGIN, track, start // 1000, kind, name)
        self.trace.argument(ARGUMENT_PS, end - start)
        return 1

    cdef inline int end(self, uint64_t track, int64_t time) except -1:
        self.trace.close_event()
        self.trace.open_event(TYPE_SLICE_END, track, min(time, self.to_ps) // 1000, 0, 0)
        self.trace.close_event()
        return 0

    cdef inline int64_t name(self, int64_t account, int word) except -1:
        if self.names[account, word] == 0:
            prefix = f"{self.accounts[account]}: " if account != PLAIN_ACCOUNT else ""
            self.names[account, word] = self.trace.new_name(prefix + self.words[word])
        return self.names[account, word]


cdef inline uint64_t node_track(int32_t node) noexcept:
    return HOST_TRACK + node - HOST
