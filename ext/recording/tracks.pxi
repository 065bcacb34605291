# From a recorder's log to tracks on a tape.

def deal_tracks(Engine engine, int log_descriptor, Outflow tape, link_sources):
    """Returns a row for each track that has records.

    A row is the role, the node, a link's target, latency and lead, the end of the last record, and
    the last page. The lead is how much of a packet must be sent before the next link can begin
    with it, or -1 for all.
    """
    cdef Fabric fabric = engine.fabric
    cdef Recorder recorder = fabric.recorder
    cdef Pages pages = Pages(tape, fabric.row_count + 2 * len(engine.members))
    cdef size_t track_count = recorder.track_of(engine.last, 0)
    cdef Track* tracks = <Track*>pages.arena.allocate(track_count * sizeof(Track))
    cdef Link* link
    cdef int32_t node
    cdef list rows = []
    deal_log(log_descriptor, pages, tracks)
    for node in engine.members:
        for role in range(NODE_ROLES):
            number = recorder.track_of(node, role)
            close_track(pages, &tracks[number], rows, (role, node, node, 0, 0))
    for row in range(fabric.row_count):
        link, lead_ps = &fabric.links[fabric.link_of_row(row)], -1
        if fabric.cut_through:
            lead_ps = duration(link.byte_period, fabric.header_bytes)
        description = (LINK, link_sources[row], link.target, link.latency_ps, lead_ps)
        close_track(pages, &tracks[link - fabric.links], rows, description)
    tape.flush()
    return np.array(rows, np.int64).reshape(-1, 7)


cdef int deal_log(int descriptor, Pages pages, Track* tracks) except -1:
    cdef uint8_t[::1] piece = bytearray(OUTFLOW_BYTES + 2 * MOST_RECORD_BYTES)
    cdef const uint8_t* first = &piece[0]
    cdef const uint8_t* cursor
    cdef Py_ssize_t size
    cdef int64_t place = 0
    cdef uint32_t track
    cdef Record record
    record.end = 0
    while size := read_at(descriptor, &piece[0], piece.shape[0], place):
        cursor = first
        while cursor < first + min(size, <Py_ssize_t>OUTFLOW_BYTES):
            memcpy(&track, cursor, sizeof(track))
            cursor = get_record(cursor + sizeof(track), record.end, &record)
            pages.add(&tracks[track], record)
        place += cursor - first
    return 0


cdef int close_track(Pages pages, Track* track, list rows, tuple description) except -1:
    if track.limit != NULL:
        pages.store(track)
        rows.append((*description, track.end, track.last_page))
    return 0
