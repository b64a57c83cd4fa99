"""Divides rows into folds, so that no fit is tested on a copy of a row, or on a group, that it saw."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..data.sampling import deal_folds, hashes_of, scrambled
from ..data.training import TrainingData
from ..data.weights import compared_values, credible_counts

CROSS_VALIDATE_BELOW = 5_000  # rows; from here on, one split has 1,000 test rows
REFIT_BELOW = 100_000  # rows; from here on, a second fit would gain only a tenth more rows
HELD_OUT = 10_000
FOLDS = 5


class Part(NamedTuple):
    """Positions in the table, and the weight that each has here."""

    rows: np.ndarray
    weights: np.ndarray


class Split(NamedTuple):
    train: Part
    test: Part


def make_splits(data: TrainingData, groups: np.ndarray | None, count: int | None, seed: int) -> list[Split]:
    """One split for each of `count` folds. Without a `count`, five folds, or one split of a large table."""
    n_rows = len(data.targets)
    is_single = count is None and n_rows >= CROSS_VALIDATE_BELOW
    wanted = count or (FOLDS if n_rows < REFIT_BELOW else n_rows // HELD_OUT)
    units, observations = _units(data, groups)
    available = len(np.unique(units)) + int((observations - 1).sum())
    if available < (count or 2):
        what = "groups" if groups is not None else "rows" if available == n_rows else "different rows"
        raise ValueError(f"cannot make {count or wanted} folds of {available:,} {what}")
    wanted = min(wanted, available)

    # The rarest class is dealt last and in one run, so that it is spread evenly.
    strata = np.zeros(n_rows)
    if data.classes is not None:
        strata += np.argsort(np.argsort(-data.class_totals, kind="stable"))[data.targets]
    whole, counted = np.flatnonzero(observations == 1), np.flatnonzero(observations > 1)
    # A row of a frequency table is many people, and each of them falls into a fold by chance.
    people = np.random.default_rng(seed).multinomial(observations[counted], np.full(wanted, 1 / wanted))
    sources, places = np.nonzero(people)
    each = (data.weights / observations)[counted]
    rows = np.r_[whole, counted[sources]]
    weights = np.r_[data.weights[whole], each[sources] * people[sources, places]]
    folds = np.r_[deal_folds(units[whole], strata[whole], wanted, seed), places]

    tests = [folds == fold for fold in np.unique(folds)[: 1 if is_single else None]]
    if is_single and data.classes is not None:
        # The model that is tested may be the one that is kept, and it must know every class.
        tests[0] &= np.isin(data.targets[rows], data.targets[rows[~tests[0]]])
    return [
        Split(Part(rows[~test], weights[~test]), Part(rows[test], weights[test]))
        for test in tests
        if test.any() and not test.all()
    ]


def _units(data: TrainingData, groups: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """A hash that is equal for rows that must share a fold, and how many observations each row is.

    Equal inputs share a fold, unless the columns have so few values that new rows will equal them too.
    """
    hashes = hashes_of(data.cells)
    _, firsts, patterns = np.unique(hashes, return_index=True, return_inverse=True)
    observations = np.ones(len(hashes), np.int64)
    if groups is None and data.weight_meaning != "importance" and data.weights.max() > 1:
        worth = data.condensed().weights.sum() / data.weights.sum()
        observations = np.maximum(data.weights * worth, 1).round().astype(np.int64)
    counts = np.bincount(patterns, observations)
    is_common = np.zeros(len(counts), bool)
    if counts.max() > 1:
        values, one_class = compared_values(data.columns, data.cells), np.zeros(len(firsts), np.int64)
        by_chance = credible_counts(values, firsts, one_class, np.arange(len(firsts)), counts)
        is_common = (counts > 1) & (
            (by_chance >= np.minimum(counts, FOLDS)) | (counts > counts.sum() / FOLDS)
        )
    apart = is_common[patterns]
    units = np.where(apart, scrambled(hashes + np.arange(len(hashes), dtype=np.uint64)), hashes)
    if groups is not None:
        units = _joined(units, groups)
    return units, np.where(apart, observations, 1)


def _joined(units: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Groups, merged where they share a unit, unless that chains more than a fold's worth of rows."""
    left, right = (np.unique(each, return_inverse=True)[1] for each in (groups, units))
    nodes = left.max() + right.max() + 2
    links = coo_array((np.ones(len(left)), (left, right + left.max() + 1)), (nodes, nodes))
    merged = connected_components(links, directed=False)[1][left]
    limit = max(np.bincount(left).max(), len(left) / FOLDS)
    return scrambled(
        (merged if np.bincount(merged).max() <= limit else left).astype(np.uint64) + np.uint64(1)
    )
