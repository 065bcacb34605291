"""The closed loop: a structure, a criterion, a teacher and a search, joined as a design says."""

import neuromachine as nm

from .criterion import Functional
from .design import Design
from .initial import Scaling, initialise
from .limits import Limits
from .samples import Rows, block
from .search import Search
from .self_learning import NearestCentre
from .structure import Structure

FIRST_DAMPING = 0.01
LONGEST_HISTORY = 2**25


class Learner:
    """A network that adapts to the samples `whole`. Its first weights may be `given`."""

    def __init__(self, design: Design, whole: Rows, given: nm.View | None) -> None:
        self.design, self.whole, self.code, self.given = design, whole, whole.code, given
        features = whole.x[0].size
        structure = self.structure = Structure(design, features)
        if given and given.size != structure.size:
            raise nm.InputError(
                f"input 'start' has {given.size} values, but this structure has {structure.size}"
            )
        self.weights = self.code.tensor(structure.size, name="weights")
        self.state = self.code.tensor(1 if design.trust == 1 else 2 * features)
        self.scaling = Scaling(structure, whole)
        self.limits = Limits(
            self.code, structure.adjustable(), design.total, design.bounds, design.dual_rate
        )
        self.history = self.code.tensor((design.steps * design.history, structure.size))
        if self.history.size > LONGEST_HISTORY:
            raise nm.InputError(f"history may have {LONGEST_HISTORY:,} values; take fewer steps")
        # Drifting patterns are answered as they come: the last weights suit only the last ones.
        self.timely_sums = whole.tensor(design.output_neurons)

    def objective(self, rows: Rows) -> Functional | NearestCentre:
        if self.design.structure == "centres":
            return NearestCentre(self.weights, rows)
        return Functional(self.structure, self.weights, self.state, rows)

    def overall(self, rows: Rows) -> Functional | NearestCentre:
        """The objective on all samples, where centres need not lag behind their classes."""
        objective = self.objective(rows)
        if isinstance(objective, Functional) and objective.centres:
            objective.centres.settle()
        return objective

    def initialise(self, weights: nm.View) -> None:
        initialise(self.structure, self.scaling.rows, weights, self.given)

    def descend(self) -> None:
        """One search, from the weights as they are."""
        code, design = self.code, self.design
        if design.steps:
            if design.trust != 1 and design.structure != "centres":
                self.overall(self.scaling.rows)
            gains, probe, decay = self.structure.gains(), design.probe, design.decay
            search = Search(
                code, self.weights, gains, self.limits, design.search, FIRST_DAMPING, probe, decay
            )
            with search.loop(design.steps, self._objective_at) as step:
                if design.history:
                    code.copy(self.history[step], self.weights)
                    self.scaling.restore(self.history[step])
        self.scaling.restore(self.weights)

    def _objective_at(self, step: nm.Variable) -> Functional | NearestCentre:
        rows = block(self.scaling.rows, self.design, step)
        objective = self.objective(rows)
        if isinstance(objective, Functional):
            objective.follow()
            if self.design.teacher == "drifting":
                place = self.timely_sums.window(rows.held_before(rows.first), rows.count)
                self.code.copy(place, objective.signals.sums[-1])
        return objective
