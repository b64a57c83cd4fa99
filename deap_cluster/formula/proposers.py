"""Where candidate terms come from. Each proposer takes one score's residuals and yields products."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from ..model.terms import Feature
from .basis import Basis
from .complexity import Prices, shape_length
from .factors import (
    ABOVE,
    AT_MOST,
    FALL,
    LINE,
    LOG,
    MAX_FACTORS,
    MEMBER,
    RISE,
    Factor,
    Product,
    times,
    without,
)
from .fit import Residuals
from .scan import BENT, LOGGED, STRAIGHT, Scan
from .variables import NUMBER, ORDERED, WHOLE, Variable

_MOST_PARENTS, _MOST_FINDS, _MOST_EDITS, _MOST_SHARED = (
    16,
    32,
    40,
    30,
)
_PAIRED_TERMS, _PAIRED_ROWS = 128, 2000
_USUAL_LENGTHS = np.array([shape_length(*each) for each in ((LINE, 1), (LOG, 1), (RISE, 32), (ABOVE, 32))])


def scanned(residuals: Residuals, prices: Prices, generator: np.random.Generator) -> Iterator[Product]:
    """The best new factors: alone, times a present term, or in place of one of its factors."""
    basis, present = (
        residuals.fit.basis,
        [each for each in residuals.products if each not in residuals.fit.basis.given],
    )
    parents = [each for each in present if len(each) < MAX_FACTORS and not each[0].stands_alone]
    parents += [without(each, place) for each in present if len(each) > 1 for place in range(len(each))]
    parents = _some(
        list(dict.fromkeys(parents)),
        min(_MOST_PARENTS // 3 + 1 + len(present) // 2, _MOST_PARENTS),
        generator,
    )
    # The other side of a cut has no term of its own, as it would only repeat this side.
    others = [(basis.variables[each[0].variable].opposite(each[0]),) for each in parents if len(each) == 1]
    parents += [each for each in others if each not in parents][: len(parents) // 3 + 1]
    return _best_products(
        residuals, prices, [(), *parents], min(_MOST_FINDS // 3 + 2 + len(present) // 2, _MOST_FINDS)
    )


def paired(residuals: Residuals, prices: Prices, generator: np.random.Generator) -> Iterator[Product]:
    """Products of columns that say nothing alone, as in an XOR. One matrix product tries every pair."""
    basis, plain = residuals.fit.basis, _some(residuals.fit.problem.plain, _PAIRED_TERMS, generator)
    if len(plain) < 2:
        return iter(())
    some = residuals.thinned(len(residuals.rows) // _PAIRED_ROWS + 1)
    values = some.design(basis.records(plain))[0].matrix
    fits = np.abs((values * (some.values / some.curvatures).astype(np.float32)) @ values.T)
    norms = np.sqrt(np.square(values).sum(axis=1)) + 1e-20
    best = np.divmod((np.triu(fits, 1) / np.outer(norms, norms)).argmax(), len(plain))
    first, second, third, fourth = (
        _centred(each[0], basis) for each in (*(plain[i] for i in best), *_some(plain, 2, generator))
    )
    parents = [(first,), (second,), times((third,), fourth)]
    if basis.variables[first.variable].kind == NUMBER:
        parents.append((first._replace(shape=ABOVE),))
    return _best_products(residuals, prices, list(filter(None, parents)), 8)


def edited(residuals: Residuals, _: Prices, generator: np.random.Generator) -> Iterator[Product]:
    """Present terms with one factor left out, moved or reshaped, and their columns' squares."""
    basis = residuals.fit.basis
    places = [
        (each, place) for each in residuals.products if each not in basis.given for place in range(len(each))
    ]
    places = _some(places, _MOST_EDITS // 3, generator)
    for (product, place), draw in zip(places, generator.random(len(places)).tolist(), strict=True):
        rest, factor = without(product, place), product[place]
        yield rest
        variable = basis.variables[factor.variable]
        for variant in _variants(factor, variable, draw):
            yield times((variant,) if rest == (factor,) else rest, variant)  # a square moves as a whole
        if not rest and not factor.is_condition and len(variable.knots) > 1 and draw < 0.5:
            yield (Factor(factor.variable, LINE, variable.middle),) * 2


def recombined(residuals: Residuals, _: Prices, generator: np.random.Generator) -> Iterator[Product]:
    """Unions and differences of two present sets of one column."""
    sets = sorted(each[0] for each in residuals.products if len(each) == 1 and each[0].shape == MEMBER)
    pairs = [(first, second) for first, second in combinations(sets, 2) if first.variable == second.variable]
    for first, second in _some(pairs, _MOST_EDITS // 8, generator):
        variable = residuals.fit.basis.variables[first.variable]
        either = "".join("01"[a != b] for a, b in zip(first.members, second.members, strict=True))
        for members in variable.tidied(either), variable.complement(either):
            if (
                "1" in members
                and "0" in members
                and (variable.kind != ORDERED or "0" not in members.strip("0"))
            ):
                yield (first._replace(members=members),)


def directed(residuals: Residuals, _: Prices, generator: np.random.Generator) -> Iterator[Product]:
    """Some cuts and bends of each monotone column. The scan's best may well point the forbidden way."""
    problem = residuals.fit.problem
    for v, variable in enumerate(problem.basis.variables if problem.constraints.directions else ()):
        if isinstance(variable.term, Feature) and variable.term.column in problem.constraints.directions:
            for knot in _some(variable.knots, 3, generator):
                yield from ((Factor(v, shape, knot),) for shape in (RISE, FALL, ABOVE))
            yield from _some([each for each in problem.plain if each[0].variable == v], 6, generator)


def evolved(residuals: Residuals, *_: Any) -> list[Product]:
    """Each evolved term as it is. The scans cut and multiply them like columns."""
    basis, n_columns = residuals.fit.basis, len(residuals.fit.problem.basis.variables)
    return [(Factor(v),) for v in range(n_columns, len(basis.variables)) if basis.kinds[v] == NUMBER]


def shared(residuals: Residuals, _: Prices, generator: np.random.Generator) -> list[Product]:
    """Terms of other classes' scores, which cost only a weight."""
    fit = residuals.fit
    return _some(list(fit.uses), _MOST_SHARED, generator) if len(fit.scores) > 1 else []


def _some(items: Sequence[Any], count: int, generator: np.random.Generator) -> list[Any]:
    if len(items) <= count:
        return list(items)
    return [items[i] for i in generator.permutation(len(items))[:count].tolist()]


def _centred(factor: Factor, basis: Basis) -> Factor:
    variable = basis.variables[factor.variable]
    return factor._replace(knot=variable.middle) if variable.kind == NUMBER else factor


def _best_products(
    residuals: Residuals, prices: Prices, parents: list[Product], count: int
) -> Iterator[Product]:
    fit, basis = residuals.fit, residuals.fit.basis
    if not basis.variables:
        return
    scan = Scan(basis, parents, residuals.rows, residuals.figures, fit.problem.support, prices.per_nat)
    costs = prices.of_variables(fit.reads)[:, None] + prices.per_nat * np.where(
        basis.kinds[:, None] == NUMBER, _USUAL_LENGTHS, 1.0
    )
    costs = costs * np.array([1.0 + len(each) for each in parents])[:, None, None]
    merits = np.where(scan.gains > costs, 1 + scan.gains - costs, scan.gains / costs)
    merits[[bool(each) for each in parents], :, LOGGED] = 0
    # One strong effect shows under every parent, so a variable's lesser finds are marked down.
    merits *= merits / (merits.max(axis=0) + 1e-300)
    best = np.argsort(-merits, axis=None)[:count]
    best = best[merits.flat[best] > 0]
    for p, v, form in zip(*(each.tolist() for each in np.unravel_index(best, merits.shape)), strict=True):
        parent, variable = parents[p], basis.variables[v]
        yield parent
        if len(parent) > 1 and max(v, parent[-1].variable) >= len(fit.problem.basis.variables):
            continue  # an evolved term is long enough with one more factor
        if variable.kind != NUMBER:
            members = variable.tidied(
                scan.members[p, basis.starts[v] : basis.starts[v + 1]].tobytes().decode()
            )
            factors = [Factor(v, MEMBER, 0.0, each) for each in (members, variable.complement(members))]
        elif form == STRAIGHT:
            factors = [Factor(v), Factor(v, LINE, variable.middle)] if parent else [Factor(v)]
        elif form == LOGGED:
            factors = [Factor(v, LOG, variable.log_shift)]
        else:
            shapes = (RISE, FALL) if form == BENT else (ABOVE, AT_MOST) if parent else (ABOVE,)
            factors = [Factor(v, shape, variable.knots[scan.knots[p, v, form]]) for shape in shapes]
        for factor in factors:
            yield times(parent, factor)


def _variants(factor: Factor, variable: Variable, draw: float) -> list[Factor]:
    """A few neighbours of a factor. `draw` is uniform between 0 and 1."""
    v, shape, knot, members = factor
    if shape == MEMBER:
        if variable.kind == ORDERED:  # a run of neighbours grows or shrinks at an end
            first, last = members.find("1"), members.rfind("1")
            places = [first, last, first - 1, last + 1][int(2 * draw) :: 2]
        else:
            inside = [place for place, flag in enumerate(members) if flag == "1"]
            places = [inside[int(draw * len(inside))], int(draw * len(members))]
        flipped = (
            members[:i] + "10"[int(members[i])] + members[i + 1 :]
            for i in places
            if 0 <= i < len(members) - 1
        )
        return [
            factor._replace(members=variable.tidied(each)) for each in flipped if "1" in each and "0" in each
        ]
    if variable.kind == WHOLE or len(variable.knots) < 2:
        return [Factor(v)]
    knots = variable.knots
    if shape == LOG or (shape == LINE and not knot):
        other = (
            Factor(v) if shape == LOG or variable.log_shift is None else Factor(v, LOG, variable.log_shift)
        )
        near_end = int(draw * len(knots) / 3)
        return [other, Factor(v, RISE, knots[near_end]), Factor(v, FALL, knots[-1 - near_end])]
    place, stride = knots.index(knot), int((len(knots) / 4) ** draw) or 1
    moved = [Factor(v, shape, knots[i]) for i in (place - stride, place + stride) if 0 <= i < len(knots)]
    roundest = min(knots[max(place - stride, 0) : place + stride + 1], key=variable.rivals.__getitem__)
    moved.append(Factor(v, shape, roundest))
    if draw < 0.3:
        moved.append(Factor(v))
    elif draw < 0.6 and shape != LINE:
        moved.append(Factor(v, {RISE: ABOVE, ABOVE: RISE, FALL: AT_MOST, AT_MOST: FALL}[shape], knot))
    return moved
