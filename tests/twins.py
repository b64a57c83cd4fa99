"""Naive float64 twins of the kernels, written from the papers."""

import numpy as np
from scipy.special import expit, logsumexp

from deap_cluster.model.runner import Runner

OPERATIONS = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": lambda a, b: np.where(np.abs(b) > 1e-9, a / b, 1.0),
    "min": np.minimum,
    "max": np.maximum,
    "abs": np.abs,
    "exp": lambda a: np.exp(np.minimum(a, 50)),
    "log": lambda a: np.log(np.maximum(np.abs(a), 1e-9)),
    "sqrt": lambda a: np.sqrt(np.abs(a)),
    "tanh": np.tanh,
    "if": lambda a, b, c: np.where(a > 0, b, c),
    "gt": lambda a, b: 1.0 * (a > b),
    "softsign": lambda a: a / (1 + np.abs(a)),
    "pow": lambda a, b: np.minimum(np.maximum(a, 1e-9) ** b, np.exp(230)),
    "sin": np.sin,
    "cos": np.cos,
    "square": np.square,
    "le": lambda a, b: 1.0 * (a <= b),
    "and": lambda a, b: 1.0 * ((a > 0) & (b > 0)),
    "not": lambda a: 1.0 * (a <= 0),
}


def inputs_of(toolbox):
    """The scaled inputs, shaped (inputs, rows)."""
    return Runner(toolbox.space.inputs).values(toolbox.data.cells)


def operate(name, *operands):
    with np.errstate(all="ignore"):
        return np.clip(OPERATIONS[name](*operands), -1e100, 1e100)


def run_program(program, space, inputs):
    """Every instruction, dead or live, on whole columns."""
    values = [inputs[r % len(inputs)] for r in range(space.n_registers)] + list(inputs)
    for number, destination, *operands, constant in program:
        primitive = space.primitives[int(number)]
        read = [values[int(each)] if each >= 0 else np.full(inputs.shape[1], constant) for each in operands]
        values[int(destination)] = operate(primitive.name, *read[: primitive.arity])
    return values[0]


def _moments(outputs, weights):
    mean = np.average(outputs, weights=weights)
    return mean, np.average((outputs - mean) ** 2, weights=weights)


def program_fitness(name, outputs, inside, weights):
    if name == "hits":
        return weights @ ((outputs > 0) == inside)
    if name == "square":
        return -weights @ (2 * expit(outputs) - 1 - np.where(inside, 1, -1)) ** 2
    (mean1, variance1), (mean0, variance0) = (_moments(outputs[s], weights[s]) for s in (inside, ~inside))
    if name == "gaussian":
        width = max(variance1**0.5, 1e-6 * abs(mean1), 1e-9)
        return -weights @ (inside - np.exp(-0.5 * ((outputs - mean1) / width) ** 2)) ** 2
    gap = abs(mean1 - mean0)
    if gap <= max(1e-10 * max(abs(mean1), abs(mean0)), 1e-100):
        return 0.0
    return gap / max((variance0 + variance1) ** 0.5, gap / 1e9)


def team_fitness(name, individual, toolbox):
    data, inputs, first = toolbox.data, inputs_of(toolbox), int(len(individual.genes) == 1)
    outputs = [run_program(program, toolbox.space, inputs) for program in individual.genes]
    return np.mean(
        [
            program_fitness(name, each, data.targets == k, data.weights)
            for k, each in enumerate(outputs, first)
        ]
    )


def network_scores(network, inputs):
    """Equations 1 and 2, shaped (rows, classes)."""
    nodes = np.prod(inputs.T[:, None, :] ** network.exponents, axis=2)
    return np.column_stack([np.zeros(len(nodes)), nodes @ network.coefficients + network.biases])


def network_loss(network, toolbox):
    """Equations 3 and 4."""
    scores, data = network_scores(network, inputs_of(toolbox)), toolbox.data
    losses = logsumexp(scores - scores[np.arange(len(scores)), data.targets, None], axis=1)
    return np.average(losses, weights=data.weights)


def scaled_error(outputs, targets, weights):
    """The weighted squared error that the best line through the outputs leaves."""
    x, y = (each - np.average(each, weights=weights) for each in np.array([outputs, targets], np.longdouble))
    return float(weights @ (y - x * (weights @ (x * y)) / (weights @ (x * x))) ** 2)
