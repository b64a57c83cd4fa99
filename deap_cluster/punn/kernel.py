"""Runs a stack of networks on a table, in float32 on the inputs' logarithms, and measures their outputs.

`table` is a `Table`'s lines, `line_of`, `code_of` and `levels`. Other arguments that name rows are addresses.
"""

from typing import Any

import numpy as np

from ..jit import aligned_start_of, exact, floats_at, fused, kernel, reordered, start_of
from ..model.table import DENSE
from ..vector_math import exp32, log32

LOSS, MOMENTS, CORRECT, FIRST_NODE = range(4)
SHIFT, SUM, SQUARES, PRODUCTS, N_MOMENTS = range(5)
_BLOCK = 1024  # rows
_LINE_BYTES = 4 * _BLOCK
_GROUP = 32  # networks that share a block while it is in the cache


@fused
def _add_multiple(target: int, source: int, factor: np.float32, rows: int) -> None:
    out, values = floats_at(target), floats_at(source)
    for i in range(rows):
        out[i] += factor * values[i]


@fused
def _add_by_code(
    target: int, source: int, code: np.float32, usual: np.float32, own: np.float32, rows: int
) -> None:
    out, codes = floats_at(target), floats_at(source)
    for i in range(rows):
        out[i] += own if codes[i] == code else usual


@fused
def _fill(target: int, value: np.float32, rows: int) -> None:
    out = floats_at(target)
    for i in range(rows):
        out[i] = value


@exact
def _node_values(node: np.ndarray, links: int, table: Any, start: int, rows: int, target: int) -> None:
    """Equation 1, as the exponential of a weighted sum of logarithms."""
    lines, line_of, code_of, levels = table
    _fill(target, np.float32(0), rows)
    for link in range(links):
        if node[links + link] == 0:
            break
        if not 0 <= node[link] < len(line_of):
            raise ValueError("a network uses an input that this toolbox does not have")
        number, exponent = int(node[link]), node[links + link]
        source = start_of(lines) + line_of[number] * lines.strides[0] + 4 * start
        if code_of[number] == DENSE:
            _add_multiple(target, source, np.float32(exponent), rows)
        else:
            usual, own = np.float32(exponent * levels[number, 0]), np.float32(exponent * levels[number, 1])
            _add_by_code(target, source, np.float32(code_of[number]), usual, own, rows)
    out = floats_at(target)
    for i in range(rows):
        out[i] = exp32(out[i])


@exact
def _forward(
    network: np.ndarray,
    links: int,
    table: Any,
    start: int,
    rows: int,
    work: int,
    scores: int,
    with_bias: bool,
) -> None:
    """Equation 2, into one line of `scores` for each output."""
    n_outputs = network.shape[1] - 2 * links
    for output in range(n_outputs):
        _fill(
            scores + output * _LINE_BYTES,
            np.float32(network[-1, 2 * links + output] if with_bias else 0),
            rows,
        )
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


@reordered
def _add_moments(scores: int, targets: int, weights: int, rows: int, sums: np.ndarray) -> None:
    """What the best line through the scores needs, about `sums[SHIFT]` so that little cancels."""
    score, target, weight = floats_at(scores), floats_at(targets), floats_at(weights)
    shift, total, squares, products = np.float32(sums[SHIFT]), 0.0, 0.0, 0.0
    for i in range(rows):
        deviation = np.float64(score[i] - shift)
        weighted = weight[i] * deviation
        total += weighted
        squares += weighted * deviation
        products += weighted * target[i]
    sums[SUM] += total
    sums[SQUARES] += squares
    sums[PRODUCTS] += products


@exact
def _mark_correct(scores: int, n_outputs: int, labels: int, rows: int, work: int, out: Any) -> None:
    """Equation 5, against the labels. `work` has two lines."""
    label, top, winner = floats_at(labels), floats_at(work), floats_at(work + _LINE_BYTES)
    for i in range(rows):
        top[i] = winner[i] = 0
    for output in range(n_outputs):
        score, number = floats_at(scores + output * _LINE_BYTES), np.float32(output + 1)
        for i in range(rows):
            value, highest, kept = score[i], top[i], winner[i]
            winner[i] = number if value > highest else kept
            top[i] = value if value > highest else highest
    for i in range(rows):
        out[i] = winner[i] == label[i]


@kernel
def run(genes: np.ndarray, first: int, stop: int, links: int, table: Any, task: int, out: np.ndarray) -> None:
    """Do `task` for the networks from `first` to `stop`. Sums are added to `out`, and rows written to it."""
    n_outputs, lines = genes.shape[2] - 2 * links, table[0]
    memory = np.empty((n_outputs + 4) * _BLOCK, np.float32)
    work = aligned_start_of(memory)
    scores = work + 3 * _LINE_BYTES
    for group in range(first, stop, _GROUP):
        for start in range(0, lines.shape[1], _BLOCK):
            rows = min(_BLOCK, lines.shape[1] - start)
            labels, weights = start_of(lines[-2]) + 4 * start, start_of(lines[-1]) + 4 * start
            for n in range(group, min(group + _GROUP, stop)):
                if task == FIRST_NODE:
                    _node_values(genes[n, 0], links, table, start, rows, work)
                    line = out[n, start:]
                    for i in range(rows):
                        line[i] = floats_at(work)[i]
                    continue
                _forward(
                    genes[n], links, table, start, rows, work, scores, task != MOMENTS
                )  # the line has its own
                if task == MOMENTS:
                    if start == 0:
                        out[n, SHIFT] = floats_at(scores)[0]
                    _add_moments(scores, labels, weights, rows, out[n])
                    continue
                if task == CORRECT:
                    _mark_correct(scores, n_outputs, labels, rows, work, out[n, start:])
                    continue
                if n_outputs == 1:
                    loss = _binary_loss(scores, labels, weights, rows)
                else:
                    loss = _loss(scores, n_outputs, labels, weights, rows, work)
                out[n, 0] += loss if loss >= 0 else np.inf
    memory[0] = 0  # keeps the buffer alive while its address is in use
