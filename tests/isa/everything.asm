; Every part of an image. `format1.nmx` was made from this file, and must never be made again.

.topology "ring:3"
.layers "sum", "product"
.note "about", {"sizes": [2, 3], "exact": True}
.data w0: float32[2, 3] = [[1, 2, 3], [4, 5, 6]]

.nodes 0, 2
.const w: float32[2, 3] = w0
.tensor bias: int16[3] = shares([10, 20, 30], [1])
.tensor x: float32[2]
.tensor y: float32[3]

        branch.ne id, 0, done
again:  receive x, host
.layer "product"
        matmul y, x, w
        lane.add y, y, bias
        send y, next, 5
        loop r0, samples, again
done:

.nodes
.const w: float32[2, 3].named("shared/w") = w0
.tensor y: float32[3]
.tensor total: int16

.layer "sum"
again:  receive y, any, 5
        lane.mul y, y, w[0, ::-1]
        reduce.sum total, y, axis=0
        send total, host
        loop r0, samples, again

.host
.input x: float32[samples, 2] = [[1, 0], [0.5, -1]]
.output total: int16[samples].scaled(0.5)

again:  post x[r0], 0
        receive total[r0], 1
        loop r0, samples, again
