# Who gets a virtual channel, and who crosses the switch: one round of iSLIP for each.
#
# Every output grants one of its requests, and every input accepts one of its grants. Both take
# turns, and a turn moves on only when a grant is accepted. The order of requests does not matter.

cdef inline uint32_t wait_for_turn(int32_t number, int32_t turn) noexcept:
    """Least for `turn` itself, then for the numbers after it, then for those before it."""
    return <uint32_t>(number - turn) & 0xffff


cdef struct ChannelAllocator:
    Outlet* wanted[MAX_PORTS * MAX_CHANNELS]
    int32_t count


cdef inline void request_channels(
    ChannelAllocator* allocator, Inlet* inlet, const Gate* gate, uint32_t channels
) noexcept:
    """Ask for any of these channels of a port that is free."""
    cdef Outlet* outlet
    channels &= gate.free_channels
    while channels:
        outlet = &gate.outlets[trailing_zeros(channels)]
        channels &= channels - 1
        if outlet.suitor == NULL:
            allocator.wanted[allocator.count], outlet.suitor = outlet, inlet
            allocator.count += 1
        elif (
            wait_for_turn(inlet.channel, outlet.turn)
            < wait_for_turn(outlet.suitor.channel, outlet.turn)
        ):
            outlet.suitor = inlet


cdef inline int allocate_channels(ChannelAllocator* allocator) noexcept:
    """Returns how many outlets got an owner. They are left at the start of `wanted`."""
    cdef Outlet* outlet
    cdef Inlet* inlet
    cdef int number, granted = 0
    for number in range(allocator.count):
        outlet = allocator.wanted[number]
        inlet = outlet.suitor
        if inlet.offer == NULL or (
            wait_for_turn(outlet.channel, inlet.turn)
            < wait_for_turn(inlet.offer.channel, inlet.turn)
        ):
            inlet.offer = outlet
    for number in range(allocator.count):
        outlet = allocator.wanted[number]
        inlet, outlet.suitor = outlet.suitor, NULL
        if inlet.offer == outlet:
            inlet.outlet, inlet.offer, outlet.owner = outlet, NULL, inlet
            inlet.turn, outlet.turn = outlet.channel + 1, inlet.channel + 1
            outlet.gate.free_channels &= ~outlet.bit
            allocator.wanted[granted] = outlet
            granted += 1
    allocator.count = 0
    return granted


# A round of requests for ports. The lowest wait wins.
cdef struct Contest:
    uint32_t ports
    uint32_t waits[MAX_PORTS]
    Inlet* winners[MAX_PORTS]


cdef inline void enter(Contest* contest, int port, uint32_t wait, Inlet* inlet) noexcept:
    if not contest.ports >> port & 1 or wait < contest.waits[port]:
        contest.waits[port], contest.winners[port] = wait, inlet
    contest.ports |= 1u << port


cdef inline Inlet* next_winner(Contest* contest) noexcept:
    cdef int port = trailing_zeros(contest.ports)
    contest.ports &= contest.ports - 1
    return contest.winners[port]


cdef inline void request_crossing(Contest* outputs, const Gate* gates, Inlet* inlet) noexcept:
    cdef const Gate* output = inlet.outlet.gate
    cdef uint32_t wait = wait_for_turn(inlet.port, output.grant_turn) << 16
    wait |= wait_for_turn(inlet.channel, gates[inlet.port].channel_turn)
    enter(outputs, output.port, wait, inlet)


cdef inline void accept_grants(Contest* outputs, const Gate* gates, Contest* inputs) noexcept:
    cdef Inlet* inlet
    cdef uint32_t wait
    while outputs.ports:
        inlet = next_winner(outputs)
        wait = wait_for_turn(inlet.outlet.gate.port, gates[inlet.port].accept_turn)
        enter(inputs, inlet.port, wait, inlet)


cdef inline void pass_turns(Gate* gates, const Inlet* winner) noexcept:
    winner.outlet.gate.grant_turn = winner.port + 1
    gates[winner.port].accept_turn = winner.outlet.gate.port + 1
    gates[winner.port].channel_turn = winner.channel + 1
