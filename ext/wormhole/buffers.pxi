# The state of a wormhole router, which is called a switch here: its ports, buffers and credits.
#
# A flit is no object and no event. It is the cycle of its arrival, which the sender writes into
# the next buffer ahead of time; a credit is the cycle of its return. What lies in the future is
# treated like what is not yet known, so it does not matter that another rank tells it only then.

cdef enum:
    MAX_PORTS = 32
    MAX_CHANNELS = 32


# A virtual channel of a switch on any rank. Channels are numbered port by port.
cdef struct Address:
    int32_t id
    int32_t channel


# A packet. The record moves with the head flit.
cdef struct Worm:
    Message header  # Its message's, but with the packet's own number and size.
    int64_t credit_cycles  # This and `sender` tell another rank how to return credits.
    Address sender
    int32_t flits
    int32_t wire_bytes
    int32_t target  # The node that takes it out of the fabric.
    int32_t waypoint  # Where it is heading for now.
    int32_t port  # That by which it left the last switch, or -1 at the start of a leg.
    uint32_t channels  # Those that it could take there.
    bint first_leg
    bint is_astray  # Whether a fault has made it leave its route.


cdef struct Line:
    Message* first
    Message* last


cdef inline void enqueue(Line* line, Message* message) noexcept:
    message.next = NULL
    if line.first == NULL:
        line.first = message
    else:
        line.last.next = message
    line.last = message


# A queue of cycles. Credits keep it from holding more than a buffer has places.
cdef struct Cycles:
    int64_t* ring
    uint32_t mask
    uint32_t added
    uint32_t taken


cdef inline bint is_empty(const Cycles* cycles) noexcept:
    return cycles.added == cycles.taken


cdef inline int64_t first_of(const Cycles* cycles) noexcept:
    return END_OF_TIME if is_empty(cycles) else cycles.ring[cycles.taken & cycles.mask]


cdef inline void add_cycle(Cycles* cycles, int64_t cycle) noexcept:
    cycles.ring[cycles.added & cycles.mask] = cycle
    cycles.added += 1


# A virtual channel where it enters a switch.
cdef struct Inlet:
    int64_t due  # When its first flit may move, as far as is known.
    Outlet* outlet  # Granted to the packet in front, from its head to its tail.
    int32_t port
    int32_t channel
    int64_t flits_left  # Of the packet in front, or 0 until that has been routed.
    Cycles arrivals
    Line worms  # Those whose heads have not left. At the ejection port, a worm stays to its tail.
    Switch* switch
    int32_t place  # In the switch's list of occupied inlets.
    int64_t credit_cycles
    Outlet* upstream  # NULL if it is another rank's.
    Address sender
    int32_t out_port  # The route in dimension order, and the channels allowed on it.
    uint32_t out_channels
    uint32_t adaptive_ports
    bint head_waits
    int32_t turn
    Outlet* offer
    int64_t packet  # The one in front and its account, if the run is recorded.
    int32_t account


# A virtual channel where it leaves a switch.
cdef struct Outlet:
    Cycles credits
    Inlet* owner
    Inlet* downstream  # NULL if it is another rank's, or has not been used.
    Gate* gate
    Switch* switch
    int32_t channel
    uint32_t bit  # In the sets of its port's channels.
    int32_t turn
    bint watched  # A packet may be waiting for it to drain.
    Inlet* suitor


# What the virtual channels of one port share.
cdef struct Gate:
    Link* link
    Outlet* outlets
    int64_t free_cycle
    int64_t flit_ps
    int64_t latency_cycles
    uint32_t free_channels
    int32_t port
    int32_t grant_turn  # The input port that this output prefers.
    int32_t accept_turn  # The output port, and the channel, that this input prefers.
    int32_t channel_turn
    int64_t recorded_until


# Its ports lead to the node's neighbours, then to the host, and last to the node itself. One more
# gate, with its outlets, is the node's side of the injection port.
cdef struct Switch:
    int64_t next_cycle  # When it is next run.
    int32_t id
    int32_t occupied_count
    Inlet** occupied
    Inlet* inlets
    Outlet* outlets
    Gate* gates
    Line waiting  # The messages to be injected.
    int64_t sent_bytes  # Of the first message.
    int64_t flits_left  # Of the packet that is being injected.
    int64_t leaving_bytes  # The memory that the node gets back at the end of that packet.
    Outlet* injecting
    Link local_links[2]  # For ejection and injection.


cdef inline void occupy_inlet(Inlet* inlet) noexcept:
    cdef Switch* switch = inlet.switch
    inlet.place, switch.occupied[switch.occupied_count] = switch.occupied_count, inlet
    switch.occupied_count += 1


cdef inline void vacate_inlet(Inlet* inlet) noexcept:
    cdef Switch* switch = inlet.switch
    switch.occupied_count -= 1
    switch.occupied[inlet.place] = switch.occupied[switch.occupied_count]
    switch.occupied[inlet.place].place = inlet.place


cdef inline int64_t flit_and_credit(const Inlet* inlet) noexcept:
    """When an inlet that has its outlet will have both."""
    return max(first_of(&inlet.arrivals), first_of(&inlet.outlet.credits))


cdef inline int64_t drained_at(const Outlet* outlet, uint32_t buffer_flits) noexcept:
    """When the last of an outlet's credits is back."""
    if outlet.credits.added - outlet.credits.taken < buffer_flits:
        return END_OF_TIME
    return outlet.credits.ring[(outlet.credits.added - 1) & outlet.credits.mask]
