"""A first layer that grows as a tree: each new neuron halves the region with most errors."""

import neuromachine as nm
from neuromachine import collectives
from neuromachine.programs._samples import Samples, bounds

TRAINING, HELD_OUT = 0, 1


class Tree:
    """Every node has all of it. A row is a region, and row 0 is the whole space.

    Neuron `h` divides row `parent[h]`: a point goes to row `2h + 2` if
    `(point - origins[h]) · weights[h] > 0`, and else to row `2h + 1`, the parent's `left`.
    A leaf's `left` is 0. `errors` counts the samples of a row that do not have its `label`.
    """

    def __init__(self, code: nm.Code, budget: int, features: int) -> None:
        self.code, self.budget, self.features = code, budget, features
        self.size, rows = code.variable(), 2 * budget + 1
        self.label, self.left = code.tensor(rows, "int32"), code.tensor(rows, "int32")
        self.errors = code.tensor((2, rows), "int32")
        self.parent = code.tensor(budget, "int32")
        self.weights = code.tensor((budget, features), name="weights")
        self.origins = code.tensor((budget, features), name="origins")

    def grow(self, samples: Samples) -> None:
        """Start afresh, and add neurons until the budget is spent or no error can be mended."""
        code = self.code
        self.size.set(0)
        code.copy(self.left, 0)
        growth = _Growth(self, samples)
        with code.forever():
            code.leave_if(self.size, "==", self.budget)
            row = code.winner("argmax", growth.mendable)
            code.leave_if(code.load(growth.mendable[row]), "==", 0)
            growth.split(row)

    def test(self, samples: Samples) -> None:
        """Count each row's errors on the held-out samples."""
        code, errors = self.code, self.errors[HELD_OUT]
        at, counted, wrong = (samples.rows.tensor(dtype="int32") for _ in range(3))
        code.copy(errors, 0)
        code.copy(at, 0)
        code.copy(counted, samples.held)
        with code.forever():
            code.gather(wrong, self.label, at)
            code.compare(wrong, wrong, "!=", samples.y)
            code.lane("mul", wrong, wrong, counted)
            code.scatter(errors, at, wrong, add=True)
            moved = self._descend(samples.rows, samples.x, at)
            code.select(counted, moved, counted, 0)
        collectives.all_reduce(code, errors)

    def predict(self, rows: nm.Share, points: nm.View) -> nm.View:
        at = rows.tensor(dtype="int32")
        with self.code.forever():
            self._descend(rows, points, at)
        self.code.gather(at, self.label, at)
        return at

    def admit(self, most: int, tolerated: int) -> tuple[nm.View, nm.View]:
        """Order the neurons: next comes the one that mends most, of those whose parent is in.

        It stops at `most` neurons, or `tolerated` training errors, and sets `size`. Returns the
        order, and the errors with 0, 1, 2, ... of them, followed by -1.
        """
        code, budget = self.code, self.budget
        order, offers = code.tensor(budget, "int32"), code.tensor(budget, "int32")
        gains, curve = code.tensor((budget, 2), "int32"), code.tensor((budget + 1, 2), "int32")
        code.gather(gains, self.errors.T, self.parent)
        for children in (self.errors.T[1::2], self.errors.T[2::2]):
            code.lane("sub", gains, gains, children)
        code.copy(offers, -1)
        code.copy(offers[0], 0)
        code.copy(curve, -1)
        code.copy(curve[0], self.errors[:, 0])
        with code.repeat(code.calculate("min", self.size, most)) as k:
            code.leave_if(code.load(curve[k, TRAINING]), "<=", tolerated)
            neuron = code.winner("argmax", offers)
            code.store(order[k], neuron)
            code.store(offers[neuron], -1)
            code.lane("sub", curve[1:][k], curve[k], gains[neuron])
            for lefts in (self.left[1::2], self.left[2::2]):
                with code.when(left := code.load(lefts[neuron]), ">", 0):
                    code.copy(offers[left >> 1], gains[left >> 1, TRAINING])
        self.size.set(k)
        return order, curve

    def prune(self, order: nm.View, size: nm.Variable) -> None:
        """Keep the first neurons of `admit`'s order, and number them so. Unused labels are -1."""
        code, rows = self.code, 2 * size + 1
        old, new = code.tensor(self.left.size, "int32"), code.tensor(self.left.size, "int32")
        with code.repeat(size) as k:
            left = 2 * code.load(order[k]) + 1
            code.enumerate(old.window(2 * k + 1, 2), left)
            code.store(new[left], 2 * k + 1)
        for column, unused in ((self.label, -1), (self.left, 0)):
            code.gather(column, column, old)
            code.copy(column.window(rows, column.size - rows), unused)
        code.gather(self.left, new, self.left)
        for layer in (self.weights, self.origins):
            code.gather(layer.window(0, size), layer, order.window(0, size))
        self.size.set(size)

    def _descend(self, rows: nm.Share, points: nm.View, at: nm.View) -> nm.View:
        """Move points one row down, or leave the loop if all are in leaves. Nonzero if moved."""
        code = self.code
        left, neuron, side = (rows.tensor(dtype="int32") for _ in range(3))
        weights, origins = rows.tensor(self.features), rows.tensor(self.features)
        code.gather(left, self.left, at)
        code.reduce("max", deepest := code.tensor((), "int32"), left)
        code.leave_if(code.load(deepest), "<=", 0)
        code.lane("div", neuron, left, 2)
        code.gather(weights, self.weights, neuron)
        code.gather(origins, self.origins, neuron)
        _fire(code, side, points, origins, weights, terms=origins, sums=rows.tensor())
        code.lane("add", side, side, left)
        code.select(at, left, side, at)
        return left


class FullTree(Tree):
    """A tree that mends every error, for which it needs a budget of one less than the samples."""

    def grow(self, samples: Samples) -> None:
        """The order of the splits makes no difference, so none has to search for the worst row."""
        code, growth, row = self.code, _Growth(self, samples), self.code.variable(0)
        with code.forever():
            with code.when(code.load(growth.mendable[row]), ">", 0):
                growth.split(row)
            row += 1
            code.leave_if(row, ">", 2 * self.size)

    def predict(self, rows: nm.Share, points: nm.View) -> nm.View:
        """The loop is counted, so that it also ends on a node whose arithmetic fails."""
        code, at = self.code, rows.tensor(dtype="int32")
        code.copy(at, 0)
        with code.repeat(self.size):
            self._descend(rows, points, at)
        code.gather(at, self.label, at)
        return at


class _Growth:
    """What growing needs besides the tree.

    `order` lists this node's samples so that those of a row are `length[row]` from `start[row]`,
    and a split costs only as much as its region. `pair` has a row's two commonest classes.
    """

    def __init__(self, tree: Tree, samples: Samples) -> None:
        self.tree, self.samples, self.code = tree, samples, (code := tree.code)
        rows = tree.left.size
        self.mendable, self.start, self.length = (code.tensor(rows, "int32") for _ in range(3))
        self.pair, self.pair_counts = (code.tensor((rows, 2), "int32") for _ in range(2))
        self.order = samples.rows.tensor(dtype="int32")
        self.counts = code.tensor((2, samples.classes), "int32")
        self.terms = samples.rows.tensor(samples.features)
        self.low, self.range = samples.ranges()

        code.copy(self.mendable, 0)
        code.enumerate(self.order)
        code.store(self.length[0], self._partition(self.order, samples.held))
        self._count(samples.held, samples.y)
        self._make_leaf(0, self.counts[0])

    def split(self, row: nm.Variable) -> None:
        """Give a leaf a neuron, unless its points are all the same."""
        code, tree, samples = self.code, self.tree, self.samples
        code.store(self.mendable[row], 0)
        start, length = code.load(self.start[row]), code.load(self.length[row])
        members = self.order.window(start, length)
        points = samples.rows.tensor(samples.features).window(0, length)
        labels, sides = (samples.rows.tensor(dtype="int32").window(0, length) for _ in range(2))
        terms, sums = self.terms.window(0, length), samples.rows.tensor().window(0, length)
        origin, weights = tree.origins[tree.size], tree.weights[tree.size]
        code.gather(points, samples.x, members)
        code.gather(labels, samples.y, members)

        def smaller_side() -> nm.Variable:
            _fire(code, sides, points, origin, weights, terms, sums)
            self._count(sides, labels)
            code.reduce("sum", sizes := code.tensor(2, "int32"), self.counts, axis=1)
            return code.calculate("min", code.load(sizes[0]), code.load(sizes[1]))

        self._between_means(origin, weights, points, labels, row)
        with code.when(fewest := smaller_side(), "==", 0):
            self._across_widest(origin, weights, points)
            fewest.set(smaller_side())
        with code.when(fewest, ">", 0):
            left, below = 2 * tree.size + 1, self._partition(members, sides)
            for side, span in enumerate([(start, below), (start + below, length - below)]):
                code.store(self.start[side:][left], span[0])
                code.store(self.length[side:][left], span[1])
                self._make_leaf(left + side, self.counts[side])
            code.store(tree.left[row], left)
            code.store(tree.parent[tree.size], row)
            tree.size += 1

    def _between_means(
        self, origin: nm.View, weights: nm.View, points: nm.View, labels: nm.View, row: nm.Variable
    ) -> None:
        """The plane midway between the pair's means, with each feature in units of its range."""
        code, length = self.code, points.shape[0]
        means, shifted = code.tensor((2, self.tree.features)), self.terms.window(0, length)
        chosen = self.samples.rows.tensor(2).window(0, length)
        code.compare(chosen, labels[:, None], "==", self.pair[row])
        code.lane("sub", shifted, points, self.low)  # An offset would drown small differences.
        code.matmul(means, chosen.T, shifted)
        collectives.all_reduce(code, means)
        code.lane("div", means, means, self.pair_counts[row][:, None])
        code.lane("add", origin, means[0], means[1])
        code.muladd(origin, origin, 0.5, self.low)
        code.lane("sub", weights, means[1], means[0])
        code.lane("div", weights, weights, self.range)
        code.lane("div", weights, weights, self.range)

    def _across_widest(self, origin: nm.View, weights: nm.View, points: nm.View) -> None:
        """The plane that halves the widest feature. It parts any points that differ."""
        code = self.code
        low, high = bounds(code, points)
        code.lane("sub", weights, high, low)
        code.muladd(origin, weights, 0.5, low)
        code.compare(high, origin, "<", high)  # Neighbouring floats have nothing between them.
        code.select(origin, high, origin, low)
        code.lane("div", weights, weights, self.range)
        widest = code.winner("argmax", weights)
        code.copy(weights, 0)
        code.copy(weights[widest], 1)

    def _count(self, sides: nm.View, labels: nm.View) -> None:
        """Count each class on each side, over all nodes."""
        code = self.code
        cells = self.samples.rows.tensor(dtype="int32").window(0, labels.shape[0])
        code.muladd(cells, sides, self.samples.classes, labels)
        code.copy(self.counts, 0)
        code.scatter(self.counts.reshape(-1), cells, 1, add=True)
        collectives.all_reduce(code, self.counts)

    def _make_leaf(self, row: int | nm.Variable, counts: nm.View) -> None:
        """Label a row by its commonest class. This uses up `counts`."""
        code, errors = self.code, self.tree.errors[TRAINING, row]
        code.reduce("sum", errors, counts)
        for place in range(2):
            commonest = code.winner("argmax", counts)
            code.store(self.pair[row, place], commonest)
            code.copy(self.pair_counts[row, place], counts[commonest])
            code.store(counts[commonest], 0)
        code.copy(self.tree.label[row], self.pair[row, 0])
        code.lane("sub", errors, errors, self.pair_counts[row, 0])
        code.copy(self.mendable[row], errors)

    def _partition(self, members: nm.View, sides: nm.View) -> nm.Variable:
        """Move the members on side 0 to the front, and say how many they are."""
        code, length = self.code, members.shape[0]
        places = self.samples.rows.tensor(dtype="int32").window(0, length)
        front, back = code.variable(0), code.variable(length)
        with code.repeat(length) as i:
            with code.when(side := code.load(sides[i]), "==", 0):
                code.store(places[i], front)
                front += 1
            with code.when(side, "!=", 0):
                back -= 1
                code.store(places[i], back)
        code.scatter(members, places, members)
        return front


def _fire(
    code: nm.Code,
    sides: nm.View,
    points: nm.View,
    origins: nm.View,
    weights: nm.View,
    terms: nm.View,
    sums: nm.View,
) -> None:
    """Unlike `contract`, this rounds alike in growing and in use, so no point changes sides."""
    code.lane("sub", terms, points, origins)
    code.lane("mul", terms, terms, weights)
    code.reduce("sum", sums, terms, axis=1)
    code.activate("step", sides, sums)
