"""Whole runs of other GP libraries, each returning (individuals, operator nodes) evaluated."""

import operator
import random
from functools import partial

import numpy as np
from deap import algorithms, base, gp, tools

from deap_cluster.evolution import MaxFitness

ARITHMETIC = ("add", "sub", "mul", "div")


class Tree(gp.PrimitiveTree):
    def __init__(self, content):
        super().__init__(content)
        self.fitness = MaxFitness()


def _divide(a, b):
    return np.where(np.abs(b) > 1e-9, np.divide(a, b), 1.0)


def tree_operators(primitives, evaluate):
    """A toolbox with the operators and the height limit of DEAP's `symbreg` example."""
    toolbox = base.Toolbox()
    toolbox.register("evaluate", evaluate)
    toolbox.register("select", tools.selTournament, tournsize=3)
    toolbox.register("mate", gp.cxOnePoint)
    toolbox.register("mutate", gp.mutUniform, expr=partial(gp.genFull, min_=0, max_=2), pset=primitives)
    for alias in ("mate", "mutate"):
        toolbox.decorate(alias, gp.staticLimit(operator.attrgetter("height"), 17))
    return toolbox


def deap_trees(X, y, population_size, generations, seed):
    """Stock `eaSimple` on trees that run on NumPy columns, scored by hits, the cheapest measure."""
    random.seed(seed)
    primitives = gp.PrimitiveSet("main", X.shape[1])
    for function in (np.add, np.subtract, np.multiply, _divide):
        primitives.addPrimitive(function, 2)
    primitives.addEphemeralConstant("constant", partial(random.uniform, -1, 1))
    columns, positive = list(np.ascontiguousarray(((X - X.mean(axis=0)) / X.std(axis=0)).T)), y == 1
    nodes = []

    def evaluate(tree):
        nodes.append(len(tree) // 2)  # every operator has two operands
        return (np.count_nonzero((gp.compile(tree, primitives)(*columns) > 0) == positive),)

    toolbox = tree_operators(primitives, evaluate)
    population = [Tree(gp.genHalfAndHalf(primitives, 2, 6)) for _ in range(population_size)]
    with np.errstate(all="ignore"):
        _, log = algorithms.eaSimple(population, toolbox, 0.7, 0.3, generations, verbose=False)
    return sum(log.select("nevals")), sum(nodes)


def operon(X, y, population_size, generations, seed, primitives=ARITHMETIC):
    """Without local search. Every tree counts at the last population's mean size, which favours pyoperon."""
    from pyoperon.sklearn import SymbolicRegressor

    regressor = SymbolicRegressor(
        allowed_symbols=",".join([*primitives, "constant", "variable"]),
        population_size=population_size,
        generations=generations,
        max_evaluations=10**9,
        optimizer_iterations=0,
        n_threads=1,
        random_state=seed + 1,
    ).fit(np.asfortranarray(X), 2.0 * y - 1)
    evaluated = regressor.stats_["evaluation_count"]
    sizes = [each.Genotype.Length // 2 for each in regressor.individuals_[:population_size]]
    return evaluated, evaluated * np.mean(sizes)


def gplearn(X, y, population_size, generations, seed):
    from gplearn.genetic import SymbolicClassifier

    classifier = SymbolicClassifier(
        population_size=population_size, generations=generations, function_set=ARITHMETIC, random_state=seed
    )
    lengths = np.array(classifier.fit(X, y).run_details_["average_length"])
    return population_size * len(lengths), population_size * ((lengths - 1) / 2).sum()
