"""HEPCD as plain NumPy, one network at a time: the baseline for `PUNNClassifier`'s speed.

A network is [exponents (nodes, inputs), coefficients (nodes, outputs), biases (outputs,)], with 0 for an
absent connection.
"""

import numpy as np
from scipy.optimize import least_squares
from sklearn.cluster import KMeans

MAX_NODES = 6


class PlainHEPCD:
    def __init__(self, X, y, seed):
        self.logs = np.log(1 + (X - X.min(axis=0)) / np.ptp(X, axis=0))
        self.y, self.rows, self.n_outputs = y, np.arange(len(y)), y.max()
        self.random = np.random.default_rng(seed)

    def fit(self, size=1000, generations=200):
        """The training accuracy of set B's best network."""
        with np.errstate(all="ignore"):
            population = [self.scored(self.random_network(self.random.integers(2, 4))) for _ in range(size)]
            population.sort(key=lambda pair: -pair[0])
            scale, archive = 1.0, []
            for generation in range(1, generations + 1):
                population, success_share = self.generation(population, scale)
                scale *= 1.1 if success_share > 0.2 else 0.9
                if generation in (generations // 2, 3 * generations // 4, generations):
                    archive.append(self.stage([network for _, network in population[: size // 4]]))
        return max(archive)

    def generation(self, population, scale):
        tenth, children, successes = len(population) // 10, [], 0
        for fitness, network in population[:tenth]:
            child = self.scored(self.perturbed(network, scale))
            successes += child[0] > fitness
            accepted = self.random.random() < np.exp((child[0] - fitness) / (1 - fitness))
            children.append(child if accepted else (fitness, network))
        children += [self.scored(self.restructured(*pair)) for pair in population[tenth:]]
        children = sorted([*children, population[0]], key=lambda pair: -pair[0])
        kept = children[:tenth] + children[: len(population) - tenth]
        return sorted(kept, key=lambda pair: -pair[0]), successes / tenth

    def scores(self, network):
        exponents, coefficients, biases = network
        outputs = np.exp(self.logs @ exponents.T) @ coefficients + biases
        return np.column_stack([np.zeros(len(outputs)), outputs])

    def losses(self, network):
        scores = self.scores(network)
        scores -= scores.max(axis=1, keepdims=True)
        return np.log(np.exp(scores).sum(axis=1)) - scores[self.rows, self.y]

    def scored(self, network):
        loss = self.losses(network).mean()
        return 1 / (1 + loss) if np.isfinite(loss) else 0.0, network

    def random_network(self, nodes):
        shape = (nodes, self.logs.shape[1])
        return [
            self.random.uniform(-5, 5, shape) * (self.random.random(shape) < 0.3),
            self.random.uniform(-10, 10, (nodes, self.n_outputs)),
            self.random.uniform(-10, 10, self.n_outputs),
        ]

    def perturbed(self, network, scale):
        return [
            weights + (weights != 0) * self.random.normal(0, (variance * scale) ** 0.5, weights.shape)
            for weights, variance in zip(network, (0.01, 0.1, 0.1), strict=True)
        ]

    def restructured(self, fitness, network):
        exponents, coefficients, biases = (weights.copy() for weights in network)
        fired = np.flatnonzero(self.random.random(5) < 1 - fitness).tolist() or [self.random.integers(5)]
        for kind in fired:
            node, link = self.random.integers(len(exponents)), self.random.integers(exponents.shape[1])
            if kind == 0 and len(exponents) < MAX_NODES:
                new = self.random_network(1)
                exponents, coefficients = np.vstack([exponents, new[0]]), np.vstack([coefficients, new[1]])
            elif kind in (2, 3):
                exponents[node, link] = self.random.uniform(-5, 5) if kind == 2 else 0
            elif kind in (1, 4) and len(exponents) > 1:
                if kind == 4:
                    exponents[node - 1] = (exponents[node - 1] + exponents[node]) / 2
                    coefficients[node - 1] += coefficients[node]
                exponents, coefficients = np.delete(exponents, node, 0), np.delete(coefficients, node, 0)
        return [exponents, coefficients, biases]

    def correct(self, network):
        return self.scores(network).argmax(axis=1) == self.y

    def stage(self, networks):
        correct = np.array([self.correct(network) for network in networks], np.float64)
        k = min(4, len(np.unique(correct, axis=0)))
        clusters = KMeans(k, n_init=1, random_state=0).fit_predict(correct)
        chosen = (np.where(clusters == each, correct.sum(axis=1), -1).argmax() for each in range(k))
        return max(self.correct(self.refined(networks[each])).mean() for each in chosen)

    def refined(self, network):
        def with_weights(values):
            copy = [weights.copy() for weights in network]
            ends = np.cumsum([np.count_nonzero(weights) for weights in network])
            for weights, part in zip(copy, np.split(values, ends[:-1]), strict=True):
                weights[weights != 0] = part
            return copy

        def residuals(values):
            return np.nan_to_num(np.sqrt(2 * self.losses(with_weights(values))), nan=1e6, posinf=1e6)

        start = np.concatenate([weights[weights != 0] for weights in network])
        return with_weights(least_squares(residuals, start, method="lm", ftol=0.01, max_nfev=100).x)
