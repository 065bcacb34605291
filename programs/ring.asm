; Every node passes a message to the next on a snake through all nodes, step after step.

.param steps = 100
.param bytes = 256
.require steps >= 0, "steps cannot be negative"
.require bytes >= 0, "bytes cannot be negative"

.tensor message: int8[bytes]
.let step = r0
.let mark = r1

        and mark, id, 127       ; The part of the id that fits a byte.
        copy message, mark
        branch.eq steps, 0, done

again:  post message, next      ; With send, rendezvous channels would leave all nodes waiting.
        receive message, previous
        loop step, steps, again

done:   halt
