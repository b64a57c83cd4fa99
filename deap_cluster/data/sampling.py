"""Samples and folds that depend on the rows' contents alone, by using their hashes as random numbers."""

import numpy as np

_RARE_SHARE = 1 / 3  # of a sample; split evenly between the classes, it is what each may keep at least


def scrambled(values: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser on uint64 values: every input bit affects every output bit."""
    values = (values ^ (values >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> 27)) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> 31)


def hashes_of(cells: np.ndarray) -> np.ndarray:
    """A uint64 for each row of a cell matrix. Rows with equal cells have equal hashes."""
    salts = scrambled(np.arange(1, cells.shape[1] + 1, dtype=np.uint64)) | np.uint64(1)
    hashes, at_once = np.empty(len(cells), np.uint64), max(2**15 // max(cells.shape[1], 1), 64)
    for start in range(0, len(cells), at_once):
        block = cells[start : start + at_once] + 0.0  # turns -0.0 into 0.0
        block[np.isnan(block)] = np.nan  # there are many kinds
        hashes[start : start + at_once] = scrambled(block.view(np.uint64) + salts).sum(axis=1)
    return hashes


def sample_rows(
    hashes: np.ndarray, labels: np.ndarray, weights: np.ndarray, max_rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """About `max_rows` rows, by priority sampling within each class, and their weights.

    A rare class is kept whole. The kept rows of a class weigh together what they weighed before, so the
    evidence is that of the rows that are seen.
    """
    counts = np.bincount(labels)
    least = np.minimum(counts, max(int(_RARE_SHARE * max_rows / len(counts)), 1))
    spare = max(max_rows - least.sum(), 0) / max((counts - least).sum(), 1)
    quotas = least + ((counts - least) * spare).astype(np.int64)
    priorities = weights / ((hashes + 1.0) * 2.0**-64)
    by_class = np.split(np.argsort(labels.astype(np.int16), kind="stable"), counts.cumsum()[:-1])
    sampled = np.zeros(len(labels))
    for members, quota in zip(by_class, quotas, strict=True):
        kept, threshold = members, 0.0
        if quota < len(members):
            ranked = members[np.argpartition(-priorities[members], quota)]
            kept, threshold = ranked[:quota], priorities[ranked[quota]]
        estimates = np.maximum(weights[kept], threshold)
        sampled[kept] = estimates * (weights[kept].sum() / estimates.sum())
    kept = np.flatnonzero(sampled)
    return kept, sampled[kept]


def deal_folds(hashes: np.ndarray, strata: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Each row's fold. Equal hashes share one, and are dealt like cards in the order of `strata`."""
    distinct, groups = np.unique(hashes, return_inverse=True)
    group_strata = np.full(len(distinct), -np.inf)
    np.maximum.at(group_strata, groups, strata)
    folds = np.empty(len(distinct), np.int64)
    folds[np.lexsort((scrambled(distinct + np.uint64(seed)), group_strata))] = np.arange(len(folds)) % count
    return folds[groups]
