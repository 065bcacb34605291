# Loop nests over operands, and the tiles in which the kernels walk them.
#
# Operands list their axes slowest first. Everything here lists them fastest first.

cdef enum:
    CHUNK = 1024  # Elements in a tile, so that an instruction's buffers stay in the cache.
    FLOAT64 = ELEMENT_TYPE_COUNT  # A type for the kernels' own buffers; the machine lacks it.


cdef struct Axis:
    int64_t extent
    int64_t strides[MAX_OPERANDS]  # One slot for each operand.


cdef struct Nest:
    int rank
    int64_t size
    Axis axes[MAX_RANK]


# A box of a nest: all of its first `rank - 1` axes, and `length` positions along the next.
cdef struct Tile:
    const Nest* nest
    int rank
    int64_t length
    int64_t size
    int64_t offsets[MAX_OPERANDS]
    int64_t full_length
    int64_t inner_size
    int64_t counters[MAX_RANK]


# The elements of one operand in a tile. The first two axes are valid whatever the rank.
cdef struct Patch:
    char* data
    int element_type
    int rank
    int64_t size
    int64_t extents[MAX_RANK]
    int64_t strides[MAX_RANK]


cdef inline int64_t ceil_div(int64_t a, int64_t b) noexcept:
    return a > 0 if a <= b else (a - 1) // b + 1


cdef inline int64_t element_bytes(int element_type) noexcept:
    if element_type == INT8:
        return 1
    if element_type == INT16:
        return 2
    return 4 if element_type == FLOAT32 or element_type == INT32 else 8


cdef inline int64_t stride_of(const Operand* operand, int axis) noexcept:
    return operand.strides[axis] if operand.rank else 0


cdef inline const Operand* shape_of(const Operand* operands, int count) noexcept:
    """The operand whose extents all share: the first that is more than a single element."""
    cdef int slot
    for slot in range(count):
        if operands[slot].rank:
            return &operands[slot]
    return operands


cdef inline int64_t size_of(const Operand* operand) noexcept:
    cdef int64_t size = 1
    cdef int axis
    for axis in range(operand.rank):
        size *= operand.extents[axis]
    return size


cdef inline void clear_nest(Nest* nest) noexcept:
    """One position. An axis of extent 1 stands in until a real one is added."""
    nest.rank = nest.size = nest.axes[0].extent = 1
    memset(nest.axes[0].strides, 0, sizeof(nest.axes[0].strides))


cdef inline void add_axis(Nest* nest, const Axis* axis) noexcept:
    if axis.extent == 1:
        return
    if nest.axes[0].extent == 1:
        nest.rank = 0
    nest.axes[nest.rank] = axis[0]
    nest.rank += 1
    nest.size *= axis.extent


cdef inline void nest_over(Nest* nest, const Operand* operands, int count) noexcept:
    """The operands' positions in their own order, last axis fastest."""
    cdef const Operand* shape = shape_of(operands, count)
    cdef Axis* axis = nest.axes
    cdef int index, slot
    clear_nest(nest)
    for index in reversed(range(shape.rank)):
        if shape.extents[index] != 1:
            axis.extent = shape.extents[index]
            for slot in range(MAX_OPERANDS):
                axis.strides[slot] = stride_of(&operands[slot], index) if slot < count else 0
            nest.size *= axis.extent
            axis += 1
    nest.rank = max(axis - nest.axes, 1)


cdef inline void merge_axes(Nest* nest) noexcept:
    """Join neighbouring axes that every operand walks as one. The order of positions is kept."""
    cdef Axis* last = nest.axes
    cdef int index, slot
    for index in range(1, nest.rank):
        for slot in range(MAX_OPERANDS):
            if nest.axes[index].strides[slot] != last.strides[slot] * last.extent:
                last += 1
                last[0] = nest.axes[index]
                break
        else:
            last.extent *= nest.axes[index].extent
    nest.rank = last - nest.axes + 1


cdef inline void follow_memory(Nest* nest, int slot) noexcept:
    """Order the axes as one operand lies in memory, and merge them."""
    cdef Axis* axes = nest.axes
    cdef int index, place
    for index in range(1, nest.rank):
        place = index
        while place and llabs(axes[place].strides[slot]) < llabs(axes[place - 1].strides[slot]):
            axes[place], axes[place - 1] = axes[place - 1], axes[place]
            place -= 1
    merge_axes(nest)


cdef inline double walking_cost(const Nest* nest, int slot) noexcept:
    """Roughly the cycles an element that it takes to read an operand in the nest's order."""
    cdef int64_t stride = llabs(nest.axes[0].strides[slot])
    return 16.0 / nest.axes[0].extent + (0.25 if stride <= 1 else 0.5 if stride == 2 else 2.0)


cdef inline void first_tile(Tile* tile, const Nest* nest, int64_t limit) noexcept:
    """Start on a nest that is not empty, with tiles of at most `limit` positions."""
    cdef int last = 0
    cdef int64_t inner = 1
    while last + 1 < nest.rank and inner * nest.axes[last].extent * 2 <= limit:
        inner *= nest.axes[last].extent
        last += 1
    cdef int64_t length = nest.axes[last].extent
    if limit == 1:
        length = 1
    elif inner * length > limit:
        length = ceil_div(length, ceil_div(length, limit // inner))
    tile.nest = nest
    tile.rank = last + 1
    tile.length = tile.full_length = length
    tile.inner_size = inner
    tile.size = inner * length
    memset(tile.offsets, 0, sizeof(tile.offsets))
    memset(tile.counters, 0, sizeof(tile.counters))


cdef inline bint next_tile(Tile* tile) noexcept:
    """Move on. After the last tile, return to the first and give False."""
    cdef int last = tile.rank - 1
    cdef int64_t step = tile.full_length
    cdef const Axis* axis
    cdef int index, slot
    cdef bint found = False
    for index in range(last, tile.nest.rank):
        axis = &tile.nest.axes[index]
        found = tile.counters[index] + step < axis.extent
        if not found:
            step = -tile.counters[index]
        tile.counters[index] += step
        for slot in range(MAX_OPERANDS):
            tile.offsets[slot] += step * axis.strides[slot]
        if found:
            break
        step = 1
    tile.length = min(tile.full_length, tile.nest.axes[last].extent - tile.counters[last])
    tile.size = tile.inner_size * tile.length
    return found


cdef inline int64_t tile_extent(const Tile* tile, int axis) noexcept:
    return tile.length if axis == tile.rank - 1 else tile.nest.axes[axis].extent


cdef vectorised list_offsets(int64_t* offsets, const Tile* tile, int slot) noexcept:
    """The offset of each of the tile's positions in one slot."""
    cdef int64_t first = tile.offsets[slot], stride = tile.nest.axes[0].strides[slot]
    cdef int64_t filled = tile_extent(tile, 0), i, j
    cdef int axis
    for i in range(filled):
        offsets[i] = first + i * stride
    for axis in range(1, tile.rank):
        stride = tile.nest.axes[axis].strides[slot]
        for i in range(1, tile_extent(tile, axis)):
            for j in range(filled):
                offsets[i * filled + j] = offsets[j] + i * stride
        filled *= tile_extent(tile, axis)


cdef inline void start_patch(Patch* patch, const void* data, int element_type) noexcept:
    patch.data = <char*>data
    patch.element_type = element_type
    patch.rank = 0
    patch.size = patch.extents[0] = patch.extents[1] = patch.strides[0] = patch.strides[1] = 1


cdef inline void extend_patch(Patch* patch, const Tile* tile, int slot) noexcept:
    """Move a patch to a tile, and add the tile's axes as its slowest."""
    cdef int64_t extent, stride
    cdef int axis, last
    patch.data += tile.offsets[slot] * element_bytes(patch.element_type)
    patch.size *= tile.size
    for axis in range(tile.rank):
        extent, stride = tile_extent(tile, axis), tile.nest.axes[axis].strides[slot]
        last = patch.rank - 1
        if last >= 0 and stride == patch.strides[last] * patch.extents[last]:
            patch.extents[last] *= extent
        elif extent != 1:
            patch.extents[patch.rank], patch.strides[patch.rank] = extent, stride
            patch.rank += 1


cdef inline void cut_patch(
    Patch* patch, const Operand* operands, const Tile* tile, int slot
) noexcept:
    start_patch(patch, operands[slot].data, operands[slot].element_type)
    extend_patch(patch, tile, slot)


cdef inline bint is_array_of(const Patch* patch, int element_type) noexcept:
    return patch.element_type == element_type and patch.rank <= 1 and patch.strides[0] == 1
