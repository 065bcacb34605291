"""The compiler's loops over boxes, which are too short and too many for NumPy.

Boxes are the rows of two tables, from `low` up to but not including `high`.
"""

from libc.stdint cimport int64_t

import numpy as np

ctypedef const int64_t[:, :] Table
ctypedef const int64_t[:] Column

cdef enum:
    GROUP = 32  # Neighbouring rows lie close together, so one box round them rules out most.

cdef object empty = np.empty, zeros = np.zeros, int64 = np.dtype(np.int64)


cdef inline bint _meet(
    Table low, Table high, Py_ssize_t row, Table other_low, Table other_high, Py_ssize_t other
) noexcept:
    cdef Py_ssize_t axis
    for axis in range(low.shape[1]):
        if (
            max(low[row, axis], other_low[other, axis])
            >= min(high[row, axis], other_high[other, axis])
        ):
            return False
    return True


cdef tuple _group_bounds(Table low, Table high):
    starts = np.arange(0, low.shape[0], GROUP)
    return np.minimum.reduceat(low.base, starts), np.maximum.reduceat(high.base, starts)


def meeting_rows(Table low, Table high, Table other_low, Table other_high):
    """The pairs of rows whose boxes overlap, in order: a row of the first, and one of the other."""
    cdef Py_ssize_t others = other_low.shape[0], count = 0, row, group, other
    cdef bint grouped = others > 2 * GROUP
    cdef Table group_low = other_low, group_high = other_high
    if grouped:
        group_low, group_high = _group_bounds(other_low, other_high)
    found = empty((4 * (low.shape[0] + others), 2), int64)
    cdef int64_t[:, ::1] pairs = found
    for row in range(low.shape[0]):
        if count + others > pairs.shape[0]:
            pairs = found = np.concatenate([found, found])
        for group in range((others + GROUP - 1) // GROUP):
            if grouped and not _meet(low, high, row, group_low, group_high, group):
                continue
            for other in range(group * GROUP, min((group + 1) * GROUP, others)):
                if _meet(low, high, row, other_low, other_high, other):
                    pairs[count, 0], pairs[count, 1] = row, other
                    count += 1
    return found[:count, 0], found[:count, 1]


def reached(Table low, Table high, Table steps, Column offsets):
    """The boxes that `steps @ position + offsets` spans, over the positions in each box."""
    found = empty((2, low.shape[0], steps.shape[0]), int64)
    cdef int64_t[:, :, ::1] ends = found
    cdef int64_t least, most, step, first, last
    cdef Py_ssize_t row, axis, loop
    for row in range(low.shape[0]):
        for axis in range(steps.shape[0]):
            least = most = offsets[axis]
            for loop in range(steps.shape[1]):
                step, first, last = steps[axis, loop], low[row, loop], high[row, loop] - 1
                least += step * (last if step < 0 else first)
                most += step * (first if step < 0 else last)
            ends[0, row, axis], ends[1, row, axis] = least, most + 1
    return found[0], found[1]


def divided(Column slots, Table low, Table high, Py_ssize_t axis, int64_t parts):
    """The slots and boxes of `Layout.divided`, without the parts that are empty along the axis."""
    found_slots = empty(low.shape[0] * parts, int64)
    found = empty((2, low.shape[0] * parts, low.shape[1]), int64)
    cdef int64_t[::1] new_slots = found_slots
    cdef int64_t[:, :, ::1] ends = found
    cdef Py_ssize_t count = 0, row, part, each
    cdef int64_t extent, start, stop
    for row in range(low.shape[0]):
        extent, stop = high[row, axis] - low[row, axis], low[row, axis]
        for part in range(parts):
            start, stop = stop, low[row, axis] + (extent * (part + 1) + parts - 1) // parts
            if start < stop:
                for each in range(low.shape[1]):
                    ends[0, count, each], ends[1, count, each] = low[row, each], high[row, each]
                ends[0, count, axis], ends[1, count, axis] = start, stop
                new_slots[count] = slots[row] * parts + part
                count += 1
    return found_slots[:count], found[0, :count], found[1, :count]


def volumes(Table low, Table high):
    found = empty(low.shape[0], int64)
    cdef int64_t[::1] products = found
    cdef Py_ssize_t row, axis
    for row in range(low.shape[0]):
        products[row] = 1
        for axis in range(low.shape[1]):
            products[row] *= high[row, axis] - low[row, axis]
    return found


def message_totals(Column senders, Column receivers, Column sizes, Column hops, int slot_count):
    """The fields of the compiler's `Messages`, for these messages between slots."""
    cdef int64_t[:, ::1] totals = zeros((3, slot_count), int64)
    cdef int64_t[::1] handled = totals[0], sent = totals[1], received = totals[2]
    cdef int64_t slots = 0, most_handled = 0, most_bytes = 0
    cdef int64_t byte_hops = 0, largest = 0, farthest = 0
    cdef Py_ssize_t row, slot
    for row in range(senders.shape[0]):
        handled[senders[row]] += 1
        handled[receivers[row]] += 1
        sent[senders[row]] += sizes[row]
        received[receivers[row]] += sizes[row]
        byte_hops += sizes[row] * hops[row]
        largest, farthest = max(largest, sizes[row]), max(farthest, hops[row])
    for slot in range(slot_count):
        slots += handled[slot] > 0
        most_handled = max(most_handled, handled[slot])
        most_bytes = max(most_bytes, sent[slot], received[slot])
    return slots, most_handled, most_bytes, byte_hops, largest, farthest
