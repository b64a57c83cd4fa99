"""`toolbox.evaluate`: cross-entropy over a stack of networks, in float32 on the inputs' logarithms."""

from typing import Any

import numpy as np

from ..evolution.budget import in_chunks
from ..evolution.operators import Evaluation
from ..jit import aligned_start_of, exact, floats_at, fused, kernel, reordered, start_of
from ..model.table import Table
from ..vector_math import exp32, log32
from .network import NetworkSpace

_BLOCK = 1024  # rows
_LINE_BYTES = 4 * _BLOCK
_GROUP = 32  # networks that share a block while it is in the cache
_CELLS_AT_ONCE = 2**20
_SECONDS_PER_ROW_AND_CLASS = 5e-10  # rough; it only sizes the chunks of work
_LOSS, _CORRECT, _FIRST_NODE = range(3)


class NetworkEvaluation(Evaluation):
    """The fitness A = 1 / (1 + cross-entropy) of section 3.1. A network that overflows scores 0."""

    def __init__(self, space: NetworkSpace, table: Table) -> None:
        self.space = space
        self.table = table
        self._total_weight = float(table.lines[-1].sum(dtype=np.float64))

    def values(self, genes: np.ndarray) -> np.ndarray:
        return 1 / (1 + self._run(genes, _LOSS, np.zeros((len(genes), 1))) / self._total_weight)

    def correct(self, genes: np.ndarray) -> np.ndarray:
        """Section 3.2's vectors: whether each network classifies each row correctly."""
        at_once = max(_CELLS_AT_ONCE // self.table.n_rows, 1)
        return np.vstack(
            [self._rows(genes[at : at + at_once], _CORRECT) > 0 for at in range(0, len(genes), at_once)]
        )

    def first_nodes(self, genes: np.ndarray) -> np.ndarray:
        """The value of each network's first hidden node, shaped (networks, rows)."""
        return self._rows(genes, _FIRST_NODE)

    def _rows(self, genes: np.ndarray, task: int) -> np.ndarray:
        padded = np.empty((len(genes), self.table.lines.shape[1]))
        return self._run(genes, task, padded)[:, : self.table.n_rows]

    def _run(self, genes: np.ndarray, task: int, out: np.ndarray) -> np.ndarray:
        self.space.check(genes)
        seconds_each = (self.table.n_rows + 200) * (self.space.n_outputs + 1) * _SECONDS_PER_ROW_AND_CLASS
        links, lines = self.space.links, self.table.lines
        in_chunks(
            lambda start, stop: _run(genes, start, stop, links, lines, task, out), len(genes), seconds_each
        )
        return out


@fused
def _add_multiple(target: int, source: int, factor: np.float32, rows: int) -> None:
    out, values = floats_at(target), floats_at(source)
    for i in range(rows):
        out[i] += factor * values[i]


@fused
def _fill(target: int, value: np.float32, rows: int) -> None:
    out = floats_at(target)
    for i in range(rows):
        out[i] = value


@exact
def _node_values(node: np.ndarray, links: int, table: np.ndarray, start: int, rows: int, target: int) -> None:
    """Equation 1, as the exponential of a weighted sum of logarithms."""
    _fill(target, np.float32(0), rows)
    for link in range(links):
        if node[links + link] == 0:
            break
        if not 0 <= node[link] < len(table) - 2:
            raise ValueError("a network uses an input that this toolbox does not have")
        _add_multiple(
            target, start_of(table[int(node[link])]) + 4 * start, np.float32(node[links + link]), rows
        )
    out = floats_at(target)
    for i in range(rows):
        out[i] = exp32(out[i])


@exact
def _forward(
    network: np.ndarray, links: int, table: np.ndarray, start: int, rows: int, work: int, scores: int
) -> None:
    """Equation 2, into one line of `scores` for each output."""
    n_outputs = network.shape[1] - 2 * links
    for output in range(n_outputs):
        _fill(scores + output * _LINE_BYTES, np.float32(network[-1, 2 * links + output]), rows)
    for node in range(len(network) - 1):
        if network[node, links] != 0:
            _node_values(network[node], links, table, start, rows, work)
            for output in range(n_outputs):
                if network[node, 2 * links + output] != 0:
                    _add_multiple(
                        scores + output * _LINE_BYTES,
                        work,
                        np.float32(network[node, 2 * links + output]),
                        rows,
                    )


@reordered
def _binary_loss(scores: int, labels: int, weights: int, rows: int) -> float:
    """Equation 4 for one output, which needs one exponential where the general form needs two."""
    score, label, weight = floats_at(scores), floats_at(labels), floats_at(weights)
    total = np.float32(0)
    for i in range(rows):
        wrong = score[i] if label[i] == 0 else -score[i]
        total += weight[i] * (max(wrong, np.float32(0)) + log32(np.float32(1) + exp32(-abs(wrong))))
    return float(total)


@reordered
def _loss(scores: int, n_outputs: int, labels: int, weights: int, rows: int, work: int) -> float:
    """Equations 3 and 4. `work` has three lines."""
    label, weight = floats_at(labels), floats_at(weights)
    top, own, total = floats_at(work), floats_at(work + _LINE_BYTES), floats_at(work + 2 * _LINE_BYTES)
    for i in range(rows):
        top[i] = own[i] = 0
    for output in range(n_outputs):
        score, number = floats_at(scores + output * _LINE_BYTES), np.float32(output + 1)
        for i in range(rows):
            value, kept = score[i], own[i]
            top[i] = max(top[i], value)
            own[i] = value if label[i] == number else kept
    for i in range(rows):
        total[i] = exp32(-top[i])
    for output in range(n_outputs):
        score = floats_at(scores + output * _LINE_BYTES)
        for i in range(rows):
            total[i] += exp32(score[i] - top[i])
    for i in range(rows):
        top[i] -= own[i]  # apart from the sum below, which may be reordered and would then cancel
    loss = np.float32(0)
    for i in range(rows):
        loss += weight[i] * (top[i] + log32(total[i]))
    return float(loss)


@exact
def _mark_correct(scores: int, n_outputs: int, labels: int, rows: int, out: Any) -> None:
    """Equation 5, against the labels."""
    for i in range(rows):
        winner, top = 0, np.float32(0)
        for output in range(n_outputs):
            score = floats_at(scores + output * _LINE_BYTES)[i]
            if score > top:
                winner, top = output + 1, score
        out[i] = winner == floats_at(labels)[i]


@kernel
def _run(
    genes: np.ndarray, first: int, stop: int, links: int, table: np.ndarray, task: int, out: np.ndarray
) -> None:
    n_outputs = genes.shape[2] - 2 * links
    memory = np.empty((n_outputs + 4) * _BLOCK, np.float32)
    work = aligned_start_of(memory)
    scores = work + 3 * _LINE_BYTES
    for group in range(first, stop, _GROUP):
        for start in range(0, table.shape[1], _BLOCK):
            rows = min(_BLOCK, table.shape[1] - start)
            labels, weights = start_of(table[-2]) + 4 * start, start_of(table[-1]) + 4 * start
            for n in range(group, min(group + _GROUP, stop)):
                if task == _FIRST_NODE:
                    _node_values(genes[n, 0], links, table, start, rows, work)
                    line = out[n, start:]
                    for i in range(rows):
                        line[i] = floats_at(work)[i]
                    continue
                _forward(genes[n], links, table, start, rows, work, scores)
                if task == _CORRECT:
                    _mark_correct(scores, n_outputs, labels, rows, out[n, start:])
                    continue
                if n_outputs == 1:
                    loss = _binary_loss(scores, labels, weights, rows)
                else:
                    loss = _loss(scores, n_outputs, labels, weights, rows, work)
                out[n, 0] += loss if loss >= 0 else np.inf
    memory[0] = 0  # keeps the buffer alive while its address is in use
