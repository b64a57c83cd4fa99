"""The kernel behind `Runner`: encode, interpret and weigh, a block of rows at a time."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..jit import aligned_start_of, doubles_at, exact, kernel, start_of
from . import loops
from .encoding import IN, KINDS, encode
from .machine import BLOCK, N_WORDS, NUMBERS, SLOT_BYTES, address_of, execute
from .terms import Feature, Step, Term, features_of, steps_of, uses_of

_NO_HEAD = np.zeros((0, 0))
_encode_cell = exact(encode)


class CompiledRunner:
    """Terms translated for the machine. `position` says where a column is among the cells, if elsewhere."""

    def __init__(self, terms: Sequence[Term], position: Mapping[int, int]) -> None:
        features = features_of(terms)
        # The sets lie end to end. Each has a flag for every code up to its highest, and then a 0.
        lengths = [f.categories[-1] + 2 if f.categories else 1 for f in features]
        starts = np.cumsum([0, *lengths]).tolist()
        self._sets = np.zeros(starts[-1], np.uint8)
        self._sets[
            [start + code for f, start in zip(features, starts, strict=False) for code in f.categories]
        ] = 1
        self._features = np.array(
            [
                (position.get(f.column, f.column), KINDS[f.kind], start, *f[3:], length - 1)
                for f, start, length in zip(features, starts, lengths, strict=False)
            ],
            np.float64,
        ).reshape(-1, len(Feature._fields) + 1)

        places: dict[Term, int] = {feature: ~(number * SLOT_BYTES) for number, feature in enumerate(features)}
        remaining = uses_of(terms)
        code: list[tuple[int, ...]] = []
        constants: list[float] = []
        free: list[int] = []
        self._slots = 0

        def emit(term: Term, loop: int, operands: Sequence[int], constant: float) -> None:
            if not free:
                free.append(self._slots * SLOT_BYTES)
                self._slots += 1
            places[term] = free.pop()
            code.append((loop, 0, places[term], *(list(operands) * 3 or [0, 0, 0])[:3], 0, 0, 0))
            constants.append(constant)

        def place(term: Term) -> int:
            if term not in places:
                assert not isinstance(term, Step | Feature)
                emit(term, loops.address_of_loop(loops.fill), (), term)
            return places[term]

        for each in steps_of(terms):
            emit(
                each,
                loops.address_of_primitive(each.primitive),
                [place(operand) for operand in each.operands],
                0.0,
            )
            for operand in each.operands:
                remaining[operand] -= 1
                if not remaining[operand] and places[operand] >= 0:
                    free.append(places[operand])
        self._terms = np.array([place(term) for term in terms], np.int64)
        self._code = np.array(code, np.int64).reshape(-1, N_WORDS)
        self._code.view(np.float64)[:, NUMBERS] = constants

    def values(self, cells: np.ndarray) -> np.ndarray:
        """Each term's value on each row, shaped (terms, rows)."""
        return self._run(cells, _NO_HEAD, np.empty((len(self._terms), len(cells))))

    def scores(self, cells: np.ndarray, head: np.ndarray) -> np.ndarray:
        """Bias plus weighted terms, added in order, shaped (scores, rows). A row of `head` is bias first."""
        return self._run(cells, head, np.empty((len(head), len(cells))))

    def _run(self, cells: np.ndarray, head: np.ndarray, out: np.ndarray) -> np.ndarray:
        # By address and strides, so that one compiled copy serves every memory layout.
        cells = np.require(cells, np.float64, "A")
        source = (cells.ctypes.data, len(cells), *cells.strides)
        _run(*source, self._features, self._sets, self._code, self._slots, self._terms, head, out)
        return out


@exact
def _encode(
    feature: np.ndarray, sets: np.ndarray, cells: int, row_bytes: int, at_out: int, rows: int
) -> None:
    kind, first, fill, offset = int(feature[1]), int(feature[2]), feature[3], feature[4]
    scale, low, high, last = feature[5], feature[6], feature[7], feature[8]
    out = doubles_at(at_out)
    for i in range(rows):
        out[i] = doubles_at(cells + i * row_bytes)[0]
    for i in range(rows):
        cell = out[i]
        in_set = kind == IN and sets[first + int(cell if 0 <= cell < last else last)] != 0
        out[i] = _encode_cell(cell, kind, in_set, fill, offset, scale, low, high)


@kernel
def _run(
    cells: int,
    n_rows: int,
    row_bytes: int,
    column_bytes: int,
    features: np.ndarray,
    sets: np.ndarray,
    code: np.ndarray,
    slots: int,
    terms: np.ndarray,
    head: np.ndarray,
    out: np.ndarray,
) -> None:
    memory = np.empty((len(features) + slots + 1) * BLOCK)
    inputs = aligned_start_of(memory)
    scratch = inputs + len(features) * SLOT_BYTES
    for start in range(0, n_rows, BLOCK):
        rows = min(BLOCK, n_rows - start)
        for f in range(len(features)):
            first = cells + start * row_bytes + int(features[f, 0]) * column_bytes
            _encode(features[f], sets, first, row_bytes, inputs + f * SLOT_BYTES, rows)
        execute(start_of(code), len(code), scratch, inputs, np.int64(0), rows)
        for k in range(len(out)):
            result = doubles_at(start_of(out) + k * out.strides[0] + start * 8)
            if len(head) == 0:
                values = doubles_at(address_of(terms[k], scratch, inputs))
                for i in range(rows):
                    result[i] = values[i]
                continue
            for i in range(rows):
                result[i] = head[k, 0]
            for t in range(len(terms)):
                weight = head[k, t + 1]
                if weight != 0.0:
                    values = doubles_at(address_of(terms[t], scratch, inputs))
                    for i in range(rows):
                        result[i] += weight * values[i]
    memory[0] = 0.0  # keeps the buffer alive while its address is in use
