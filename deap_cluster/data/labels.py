"""A file's target column: which task it sets, and its classes."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np

from .cells import Cells
from .column import UNSEEN, Column, category_text, loosest_match
from .kinds import FEW_VALUES, category_of
from .schema import MAX_CLASSES
from .sheets import listing

_MOST_NUMBERED_CLASSES = 50  # more whole numbers than this are classes only if none is skipped


def task_of(target: Cells) -> str:
    """Numbers with many values make a regression. Where they could as well be classes, the user must say."""
    rows = target.counts[target.is_number | target.is_word].sum()
    if target.values.dtype == "category" or target.counts[target.is_number].sum() <= 0.9 * rows:
        return "classification"
    values = np.unique(target.either[target.is_number])
    count, are_whole = len(values), bool((values == values.round()).all())
    if count <= FEW_VALUES:
        return "regression" if not are_whole and count > max(2, rows / 2) else "classification"
    most = MAX_CLASSES if np.ptp(values) < count else _MOST_NUMBERED_CLASSES
    if are_whole and count <= min(most, rows / 5):
        raise ValueError(
            f"the target {target.name!r} has {count} different whole numbers, which could be classes or "
            "amounts; give --task classification or --task regression"
        )
    return "regression"


def learn_labels(target: Cells, missing: Collection[str], trusted: bool) -> np.ndarray:
    """Each row's class, as text or a whole number, and None if it has none."""
    column = category_of(target, missing, trusted=True)
    classes: list[Any] = list(column.categories)
    if all(re.fullmatch(r"(0|-?[1-9][0-9]{0,14})(\.0+)?", label) for label in classes):
        whole = [int(label.partition(".")[0]) for label in classes]
        classes = classes if trusted and len(set(whole)) < len(whole) else whole
    if (count := len(set(classes))) == 1:
        raise ValueError(
            f"the target {target.name!r} has only one class, {classes[0]!r}; at least 2 are needed"
        )
    if count > MAX_CLASSES:
        raise ValueError(f"the target {target.name!r} has {count:,} classes; the limit is {MAX_CLASSES}")
    if not trusted and count > max(FEW_VALUES, len(target.values) / 2):
        looks = "continuous" if target.is_number.all() else "like identifiers"
        raise ValueError(
            f"the target {target.name!r} looks {looks} "
            f"({count:,} values in {len(target.values):,} rows); for classes, give --category {target.name!r}"
        )
    return _picked(classes, target.read(column))


def match_labels(target: Cells, classes: Any, missing: Collection[str]) -> np.ndarray:
    """Each row's member of a model's `classes`, and None if it has no label."""
    texts = tuple(map(category_text, classes))
    column = Column(target.name, "category", texts, match=loosest_match(texts))
    absent = tuple((word, "") for word in missing if column.key(word) not in column.codes)
    if (unknown := (column := column._replace(aliases=absent)).read(target.distinct) == UNSEEN).any():
        label = target.distinct[unknown.argmax()]
        raise ValueError(f"column {target.where(unknown)}: {label!r} is none of the classes {listing(texts)}")
    return _picked(np.asarray(classes).tolist(), target.read(column))


def _picked(classes: list[Any], codes: np.ndarray) -> np.ndarray:
    return np.array([*classes, None], object)[np.nan_to_num(codes, nan=-1).astype(int)]
