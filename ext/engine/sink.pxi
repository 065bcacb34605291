# What becomes of synthetic messages, which no program reads: they are counted.

cdef enum:
    BATCH_COUNT = 10


# One of the equal stretches of the measured window.
cdef struct Batch:
    wide latency_ps  # Of the messages sent in it.
    int64_t sent
    int64_t delivered


cdef struct Sink:
    wide latency_ps
    int64_t window_start
    uint64_t window_ps
    double batches_per_ps
    int64_t* delivered_ps  # For each row of a replay.
    Batch batches[BATCH_COUNT]


cdef void open_window(Sink* sink, int64_t after, int64_t until) noexcept:
    sink.window_start, sink.window_ps = after + 1, until - after
    # A hair short, so that rounding never gives a batch beyond the last.
    sink.batches_per_ps = (1 - 2.0**-50) * BATCH_COUNT / max(until - after, 1)


cdef inline Batch* batch_at(Sink* sink, int64_t time) noexcept:
    time -= sink.window_start
    if <uint64_t>time >= sink.window_ps:
        return NULL
    return &sink.batches[<int>(time * sink.batches_per_ps)]


cdef inline void absorb(Sink* sink, const Message* message, int64_t time) noexcept:
    cdef uint64_t latency_ps = time - message.time
    cdef Batch* batch = batch_at(sink, message.time)
    sink.latency_ps += latency_ps
    if batch != NULL:
        batch.sent += 1
        batch.latency_ps += latency_ps
    batch = batch_at(sink, time)
    if batch != NULL:
        batch.delivered += 1
    if sink.delivered_ps != NULL:
        sink.delivered_ps[message.reference] = time


cdef object python_int(wide number):
    return (int(<int64_t>(number >> 64)) << 64) + <uint64_t>number
