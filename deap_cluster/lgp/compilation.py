"""`toolbox.compile`: from an individual to a simplified `Model`."""

from collections.abc import Sequence

import numpy as np

from ..data.training import TrainingData
from ..evolution.operators import Operator
from ..fitted import Model
from ..model.newton import fit_head, rows_for_head
from ..model.runner import Runner
from ..model.terms import Feature, Term, step
from ..settings import check_choice
from .algebra import WeightedSum, simplified
from .fitness import ProgramEvaluation
from .labelling import Rule, labels_of
from .program import Program

RULES = ("auto", "head", "mean", "paper", "sign")
_ROUNDING = 1e-14  # a bias below this share of the targets is left out


class Compilation(Operator):
    """`compile(individual, rule="paper")` returns a simplified `Model`. `rule` says how it labels a row.

    paper: by the rule that belongs to the fitness. For your own, it is whichever of the next two it prefers.
    sign, mean: by the sign of the output, or by the nearer of the classes' mean outputs.
    head: by a logistic regression on the outputs.
    auto: as "head", unless your own fitness looks at nothing but the signs, and prefers them.

    "Your own" is the fitness given to `make_toolbox`. If you replace `evaluate` instead, name the rule.
    A regression has no rule. Under "mse" its model is the best straight line through the output.
    """

    def __init__(self, evaluation: ProgramEvaluation) -> None:
        self.evaluation = evaluation

    def __call__(self, individual: Program, rule: str = "paper") -> Model:
        evaluation, data = self.evaluation, self.evaluation.data
        check_choice("rule", rule, ("auto", "paper") if data.classes is None else RULES)
        terms = individual.terms()
        if data.classes is None:
            evaluation.check(individual)
            slopes, intercepts = evaluation.scaling(individual.genes[None])
            total = simplified(
                WeightedSum({}, intercepts.item()).plus(WeightedSum.of(terms[0]), slopes.item()), data.cells
            )
            bias = total.bias * (abs(total.bias) > _ROUNDING * np.abs(data.targets).mean())
            return Model.trained(data, list(total.weights), list(total.weights.values()), [bias])
        outputs = Runner(terms).values(data.cells)[None]
        if rule in ("head", "auto"):
            sample = rows_for_head(data)
            wrapped = self._as_the_fitness_saw(terms, outputs)
            weights, biases = fit_head(Runner(wrapped).values(sample.cells), sample)
            if rule == "head" or not self._prefers_signs(individual, outputs, weights, biases):
                return _model(data, wrapped, weights, biases)
            rule = "sign"
        found = evaluation.rule_for(outputs, rule)
        return _model(data, _distances(terms, found), np.diag(found.slopes[0]), found.biases[0])

    def _as_the_fitness_saw(self, terms: list[Term], outputs: np.ndarray) -> list[Term]:
        """Most built-in measures leave the outputs' size free, so a head sees their wrappers."""
        fitness = self.evaluation.objective.fitness
        if fitness == "hits":
            return [step("gt", term, 0.0) for term in terms]
        if fitness == "square":
            return [step("tanh", step("mul", 0.5, term)) for term in terms]
        if fitness != "gaussian":
            return terms
        rule = self.evaluation.rule_for(outputs)
        pairs = zip(rule.slopes[0].tolist(), _distances(terms, rule), strict=True)
        return [step("exp", step("mul", *pair)) for pair in pairs]

    def _prefers_signs(
        self, individual: Program, outputs: np.ndarray, weights: np.ndarray, biases: np.ndarray
    ) -> bool:
        evaluation = self.evaluation
        if isinstance(evaluation.objective.fitness, str):
            return False
        evolved = evaluation.measure(individual.genes[None])[0] * evaluation.objective.measure_weights
        by_sign, by_head = evaluation.merits(labels_of(np.r_[outputs, weights @ outputs + biases[:, None]]))
        return by_sign > by_head and np.allclose(by_sign, evolved, 1e-12, 0)


def _distances(terms: list[Term], rule: Rule) -> list[Term]:
    """What the rule's slopes multiply."""
    if rule.centres is None:
        return terms
    distances = (step("sub", *pair) for pair in zip(terms, rule.centres[0].tolist(), strict=True))
    return [step("mul", each, each) for each in distances]


def _model(data: TrainingData, terms: Sequence[Term], weights: np.ndarray, biases: np.ndarray) -> Model:
    """The model of weighted terms, once each has been simplified to a sum of its own."""
    at_zero = np.abs(biases).min() < 1e-9  # an output of 0 is then on the border
    sums = [simplified(WeightedSum.of(term), data.cells, keep_signs=at_zero) for term in terms]
    for place, total in enumerate(sums):
        # Several scores would each repeat the summands' weights.
        if np.count_nonzero(weights[:, place]) > 1 and not all(isinstance(t, Feature) for t in total.weights):
            lead, rest = WeightedSum(total.weights).factored()
            sums[place] = WeightedSum({rest.term(): lead}, total.bias)
    owners = [place for place, total in enumerate(sums) for _ in total.weights]
    return Model.trained(
        data,
        [term for total in sums for term in total.weights],
        weights[:, owners] * [weight for total in sums for weight in total.weights.values()],
        biases + weights @ [total.bias for total in sums],
    )
