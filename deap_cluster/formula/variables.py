"""What factors are about: a number column, a category column, or a term that was evolved or given."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..data.schema import Column
from ..data.training import TrainingData
from ..model.runner import Runner
from ..model.terms import Feature, Step, Term, size_of, step
from .factors import ABOVE, AT_MOST, FALL, LINE, LOG, MEMBER, OPPOSITE, RISE, Factor
from .knots import rivals_of, round_knots

NUMBER, CATEGORY, ORDERED, WHOLE = range(4)  # a WHOLE variable is a term that is never cut or multiplied
_MOST_CATEGORIES = 2000  # of one column; only the commonest can be named
_FENCE = 10  # times the range of the middle 96%; a value farther out is a code such as -9999, or a mistake
_LEAST_LOGGED = 1e-6  # well above the floor that protects log


@dataclass(frozen=True, eq=False)
class Variable:
    """`values` has a number for each training row: the term's, or for a category its bin.

    Bin b of a number holds the values above knot b - 1, up to knot b. A category column has a bin for each of
    its `codes`, and a last one for any other cell. Whether a cell is missing is a variable of its own, with
    one code.
    """

    term: Term
    kind: int
    values: np.ndarray
    bins: np.ndarray
    n_bins: int
    knots: tuple[float, ...] = ()
    log_shift: float | None = None
    codes: tuple[int, ...] = ()
    low: float = 0.0

    @classmethod
    def of_number(cls, term: Term, values: np.ndarray, lowest: float | None = None) -> "Variable":
        """Only a column, whose `lowest` value in the whole table is known, is offered with a logarithm."""
        ordered = np.sort(values)
        knots = round_knots(ordered)
        shift = _log_shift(ordered, lowest) if lowest is not None and len(knots) > 1 else None
        return cls(
            term,
            NUMBER,
            values,
            knots.searchsorted(values),
            len(knots) + 1,
            (*knots.tolist(),),
            shift,
            low=lowest or 0.0,
        )

    @classmethod
    def of_categories(cls, position: int, column: Column, cells: np.ndarray) -> "Variable":
        places = np.where(cells >= 0, cells, len(column.categories)).astype(np.int64)
        counts = np.bincount(places, minlength=len(column.categories) + 1)[:-1]
        is_ordered = column.ordered and len(counts) <= _MOST_CATEGORIES
        commonest = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_CATEGORIES)]
        codes = np.arange(len(counts)) if is_ordered else np.sort(commonest)
        bin_of = np.full(len(counts) + 1, len(codes), np.uint16)
        bin_of[codes] = np.arange(len(codes))
        bins, kind = bin_of[places], ORDERED if is_ordered else CATEGORY
        return cls(Feature(position, "in"), kind, bins, bins, len(codes) + 1, codes=(*codes.tolist(),))

    @classmethod
    def of_missing(cls, position: int, missing: np.ndarray) -> "Variable":
        bins = (~missing).astype(np.uint16)
        return cls(Feature(position, "missing"), CATEGORY, bins, bins, 2)

    @classmethod
    def of_whole(cls, term: Term, values: np.ndarray) -> "Variable":
        return cls(term, WHOLE, values, np.zeros(len(values), np.uint16), 1)

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.bins, minlength=self.n_bins)

    @cached_property
    def middle(self) -> float:
        """The knot that comes nearest to halving the rows."""
        return self.knots[np.abs(self.counts.cumsum()[:-1] - len(self.bins) / 2).argmin()]

    @cached_property
    def rivals(self) -> dict[float, int]:
        """For each knot, how many are at least as round."""
        return dict(zip(self.knots, rivals_of(np.array(self.knots)).tolist(), strict=True))

    @cached_property
    def logs(self) -> np.ndarray:
        assert self.log_shift is not None
        return np.log(self.values + self.log_shift)

    @cached_property
    def marks(self) -> np.ndarray:
        """Each bin's mean, its knot and its mean logarithm, standardised. They are 0 where there is none."""
        marks = np.zeros((3, self.n_bins))
        if self.kind == NUMBER:
            counts, mean, deviation = np.maximum(self.counts, 1), self.values.mean(), self.values.std()
            marks[0] = np.bincount(self.bins, self.values - mean) / counts / deviation
            marks[1, :-1] = (np.array(self.knots) - mean) / deviation
            if self.log_shift is not None:
                marks[2] = np.bincount(self.bins, self.logs - self.logs.mean()) / counts / self.logs.std()
        return marks

    def complement(self, members: str) -> str:
        """The other categories."""
        return self.tidied(members.translate(_FLIP))

    def tidied(self, members: str) -> str:
        """A set of nearly all categories reads better as "not" the rest, which takes in the last bin."""
        if self.counts[-1] and self.kind == CATEGORY:
            return members
        inside = members.count("1", 0, -1)
        return members[:-1] + "01"[self.kind == CATEGORY and inside > self.n_bins - inside]

    def opposite(self, factor: Factor) -> Factor:
        """The other side of a condition or a hinge. Any other factor stays as it is."""
        if factor.shape == MEMBER:
            return factor._replace(members=self.complement(factor.members))
        return factor._replace(shape=OPPOSITE.get(factor.shape, factor.shape))

    def plainer_side(self, condition: Factor) -> Factor:
        """Alone, a condition and its opposite make the same term. This is the shorter one, or the rarer."""

        def burden(side: Factor) -> tuple[int, int, Factor]:
            if side.shape == MEMBER:
                return (
                    self.size_of(side),
                    self.counts @ (np.frombuffer(side.members.encode(), np.uint8) & 1),
                    side,
                )
            below = self.counts[: self.knots.index(side.knot) + 1].sum()
            return 0, below if side.shape == AT_MOST else len(self.bins) - below, side

        other = self.opposite(condition)
        return (
            condition
            if other.shape == MEMBER and "1" not in other.members
            else min(condition, other, key=burden)
        )

    @cached_property
    def _unlimited_size(self) -> int:
        return size_of([self._unlimited])

    def size_of(self, factor: Factor) -> int:
        """`Model.size`'s count for the factor, without building it."""
        if factor.shape == MEMBER:
            return factor.members.count("1") if factor.members[-1] == "0" else factor.members.count("0") + 1
        if factor.is_condition:
            return self._unlimited_size + 2
        moved = 2 * (factor.knot != 0 or factor.shape == FALL)
        return self._size + moved + {RISE: 2, FALL: 2, LOG: 1}.get(factor.shape, 0)

    def term_of(self, factor: Factor) -> Term:
        """The factor in the model's language."""
        base, (_, shape, knot, members) = self.term, factor
        if shape == MEMBER:
            assert isinstance(base, Feature)
            listed = tuple(
                code for code, flag in zip(self.codes, members, strict=False) if flag != members[-1]
            )
            test = base._replace(categories=listed)
            return test if members[-1] == "0" else step("not", test)
        if shape == LOG:
            assert isinstance(base, Feature)
            return step("log", step("add", base._replace(low=self.low), knot))  # held, since log mirrors
        if shape in (ABOVE, AT_MOST):
            return step("gt" if shape == ABOVE else "le", self._unlimited, knot)
        if shape == FALL:
            return step("max", step("sub", knot, base) if knot else step("mul", -1.0, base), 0.0)
        moved = step("sub", base, knot) if knot > 0 else step("add", base, -knot)
        return moved if shape == LINE else step("max", moved, 0.0)

    @cached_property
    def _unlimited(self) -> Term:
        """The term without the limits that hold it. They lie beyond every knot, so they change no step."""
        term = self.term
        while (
            isinstance(term, Step)
            and term.primitive.name in ("min", "max")
            and isinstance(term.operands[1], float)
        ):
            term = term.operands[0]
        return term

    @cached_property
    def _size(self) -> int:
        return size_of([self.term])


_FLIP = str.maketrans("01", "10")


def variables_of(data: TrainingData, extrapolate: bool) -> Iterator[Variable]:
    """A variable for each column that varies, and one for each that is sometimes missing."""
    ends = data.ends
    for position, column in enumerate(data.columns):
        if column.kind == "ignored":
            continue
        cells = np.ascontiguousarray(data.cells[:, position])
        missing = np.isnan(cells)
        if column.kind == "category":
            variable = Variable.of_categories(position, column, cells)
            if np.count_nonzero(variable.counts) > 1 and variable.codes:
                yield variable
        present = np.sort(cells[~missing]) if column.kind == "number" else cells[:0]
        if len(present) and present[0] < present[-1]:
            feature = _number_feature(position, present, ends[:, position], extrapolate)
            filled = np.where(missing, feature.fill, cells)
            values = ((filled - feature.offset) / feature.scale).clip(feature.low, feature.high)
            lowest = None if feature.is_scaled else max(feature.low, ends[0, position].item())
            yield Variable.of_number(feature, values, lowest)
        if 0 < np.count_nonzero(missing) < len(cells):
            yield Variable.of_missing(position, missing)


def term_values(terms: list[Term], cells: np.ndarray) -> np.ndarray:
    return Runner(terms).values(cells) if terms else np.empty((0, len(cells)))


def _number_feature(position: int, ordered: np.ndarray, ends: np.ndarray, extrapolate: bool) -> Feature:
    """The held column, in its own units unless products of those would overflow or lose their digits."""
    tail = len(ordered) // 50
    first, median, last = ordered[[tail, (len(ordered) - 1) // 2, -1 - tail]].tolist()
    reach = _FENCE * (last - first) or math.inf
    ordered = np.r_[ends[0], ordered, ends[1]]  # those of the whole table, if these rows are a sample
    low, high = ordered[(ordered >= first - reach) & (ordered <= last + reach)][[0, -1]].tolist()
    feature, span = Feature(position, fill=median), high - low
    if not max(1e-30, 1e-7 * abs(median)) < span < 1e30:
        feature = feature._replace(offset=median, scale=span)
    if not extrapolate or low > ordered[0]:
        feature = feature._replace(low=feature.scaled(low))
    if not extrapolate or high < ordered[-1]:
        feature = feature._replace(high=feature.scaled(high))
    return feature


def _log_shift(ordered: np.ndarray, low: float) -> float | None:
    """What to add before the logarithm, or None if that is undefined or close to a straight line."""
    if low < 0 or ordered[-1] < 2 * low:
        return None
    if low > 0:
        return 0.0 if low >= _LEAST_LOGGED else None
    positive = ordered[ordered.searchsorted(0.0, "right") :]
    shift = float(f"1e{math.floor(math.log10(positive[len(positive) // 4]))}")
    return shift if shift >= _LEAST_LOGGED else None
