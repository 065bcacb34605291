# The critical path: from the run's last event backwards, to whatever each step had to wait for.
#
# On a node that is the instruction before, or the message that ended a wait. On a link it is the
# packet before, or the packet's own arrival, whichever came later.

cdef enum Cause:
    COMPUTING
    CONTROLLING
    SLEEPING
    ON_WIRE  # This and the rest are a link's.
    IN_FLIGHT
    STALLED
    CAUSE_COUNT


CAUSES = ("compute", "control", "sleep", "wire", "latency", "stall")


@cython.final
cdef class PathFinder:
    """Follows the path through the phases of a run, the last first.

    `times` is by account and cause. The steps go to a track, whose kind is the cause, and whose
    message and detail are the two ends of a link, or a node twice, counting from the host.
    """

    cdef object phase
    cdef Pages pages
    cdef Track steps
    cdef Record step
    cdef int64_t[:, ::1] by_account
    cdef readonly object times
    cdef int64_t time, start_ps, io_account, packet_bytes
    cdef int node_bits
    cdef bint numbers_packets

    def __cinit__(self, Outflow tape, settings, account_count, bint is_plain):
        self.pages = Pages(tape, 1)
        self.by_account = self.times = np.zeros((account_count, CAUSE_COUNT), np.int64)
        self.node_bits = settings.fabric.count.bit_length()
        self.packet_bytes = settings.link.packet_bytes
        self.numbers_packets = not is_plain

    def follow(self, phase, int64_t end_ps, Reader last, int64_t io_account):
        """Go from the end of a phase, which is on the track `last`, to its start."""
        self.phase, self.time, self.start_ps = phase, end_ps, phase.start_ps
        self.io_account = io_account
        cdef int32_t node = last.node
        cdef int64_t message
        if last.role == LINK:
            last.last_within(BY_END, end_ps - last.latency_ps)
            node = self.reach_sender(self.follow_links(last))
        elif last.role == SENDS:
            self.spend(SLEEPING, PLAIN_ACCOUNT, last, self.start_ps)
        while self.time > self.start_ps:
            message = self.follow_program(phase.reader(WORK, node))
            if message >= 0:
                node = self.reach_sender(self.follow_message(message, node))

    def finish(self):
        """The row of the track of steps."""
        self.pages.add(&self.steps, self.step)
        self.pages.store(&self.steps)
        return WORK, HOST, HOST, 0, 0, 0, self.steps.last_page

    cdef int64_t follow_program(self, Reader work) except -2:
        """Returns the message that the program last waited for, or -1 at its start."""
        cdef Record* record = work.last_within(BY_END, self.time)
        cdef int64_t account = PLAIN_ACCOUNT
        cdef Cause cause
        while record != NULL:
            self.spend(CONTROLLING, account, work, record.end)
            account, cause = record.subject, CONTROLLING
            if record.kind >= OP_CONTRACT:
                cause = COMPUTING
            elif record.kind == OP_SLEEP:
                cause = SLEEPING
            elif record.detail:
                return record.message
            self.spend(cause, account, work, record.start)
            record = work.back()
        self.spend(CONTROLLING, account, work, self.start_ps)
        return -1

    cdef int64_t follow_message(self, int64_t message, int32_t node) except -1:
        """From a delivery. Returns the message at whose sending the path entered the fabric."""
        cdef Record sent = self.sending_of(message)
        cdef int64_t more = max(sent.detail - 1, 0) // self.packet_bytes * self.numbers_packets
        if source_of(message, self.node_bits) == node:
            return message
        cdef int64_t last = message + (more << self.node_bits)
        return self.follow_links(self.last_to_arrive(node, message, last, sent.start, True))

    cdef int64_t follow_links(self, Reader link) except -1:
        """From the delivery of a link's current packet. Returns as `follow_message`."""
        cdef Record packet, sent
        cdef Record* before
        cdef Reader upstream
        cdef int64_t free_at
        self.cross(link, True)
        while True:
            packet = link.current()[0]
            self.spend(ON_WIRE, packet.subject, link, packet.start)
            before = link.back()
            free_at = before.end if before != NULL else self.start_ps
            if not packet.kind & QUEUED or before == NULL:
                sent = self.sending_of(packet.message)
                upstream = self.last_to_arrive(
                    link.node, packet.message, packet.message, max(free_at, sent.start), False
                )
                if upstream is not None:
                    self.spend(STALLED, packet.subject, link, arrival_of(upstream, False))
                    link = upstream
                    self.cross(link, False)
                    continue
                if sent.start >= free_at:
                    self.spend(STALLED, packet.subject, link, sent.start)
                    return sent.message
            self.spend(STALLED, packet.subject, link, free_at)

    cdef int cross(self, Reader link, bint whole) except -1:
        """Go back to when a link sent the end of its current packet, or the part that led."""
        cdef int64_t arrival = arrival_of(link, whole), account = link.current().subject
        self.spend(STALLED, account, link, arrival)
        return self.spend(IN_FLIGHT, account, link, arrival - link.latency_ps)

    cdef Reader last_to_arrive(
        self, int32_t node, int64_t first, int64_t last, int64_t earliest, bint whole
    ):
        """The link at the last of a source's packets from `first` to `last` to reach a node."""
        cdef list links = self.phase.incoming(node)
        cdef Reader link, latest
        cdef int64_t name, time
        for link in links:
            if whole or link.lead_ps < 0:
                link.last_within(BY_END, self.time - link.latency_ps)
            else:
                link.last_within(BY_START, self.time - link.latency_ps - link.lead_ps)
        while True:
            latest, time = None, earliest - 1
            for link in links:
                if link.current() != NULL and arrival_of(link, whole) > time:
                    latest, time = link, arrival_of(link, whole)
            if latest is None:
                return None
            name = latest.current().message
            if first <= name <= last and source_of(name ^ first, self.node_bits) == HOST:
                return latest
            latest.back()

    cdef Record sending_of(self, int64_t packet) except *:
        cdef Reader sends = self.phase.reader(SENDS, source_of(packet, self.node_bits))
        return sends.last_within(BY_MESSAGE, packet)[0]

    cdef int32_t reach_sender(self, int64_t message) except -2:
        """Returns the sender. A message that no program sent was due at a time of its own."""
        cdef int32_t node = source_of(message, self.node_bits)
        cdef Reader work = self.phase.reader(WORK, node)
        cdef Record* record = work.last_within(BY_END, self.time)
        cdef bint acknowledges = self.sending_of(message).kind == ACKNOWLEDGEMENT
        while record != NULL and record.end == self.time:
            if acknowledges or record.message == message and is_sending(record):
                return node
            record = work.back()
        self.spend(SLEEPING, PLAIN_ACCOUNT, work, self.start_ps)
        return node

    cdef int spend(self, Cause cause, int64_t account, Reader place, int64_t since) except -1:
        """Put the time back to `since` down to a cause."""
        if since > self.time:
            raise AssertionError(f"the critical path runs forwards at {self.time} ps")
        if since == self.time:
            return 0
        account = account or self.io_account
        self.by_account[account, <int>cause] += self.time - since
        if cause >= ON_WIRE:
            place.on_path[<int>cause - <int>ON_WIRE] += self.time - since
        cdef Record* step = &self.step
        cdef int64_t node = place.node - HOST, target = place.target - HOST
        if step.kind != <int>cause or step.subject != account or (
            step.message != node or step.detail != target or step.start != self.time
        ):
            self.pages.add(&self.steps, step[0])
            step[0] = Record(since, self.time, node, account, target, cause)
        self.time = step.start = since
        return 0


cdef inline int64_t arrival_of(Reader link, bint whole) noexcept:
    """When a link's current packet has reached the far end: all of it, or enough to go on."""
    cdef Record* packet = link.current()
    cdef int64_t sent = packet.end if whole or link.lead_ps < 0 else packet.start + link.lead_ps
    return sent + link.latency_ps
