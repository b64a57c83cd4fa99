"""Finds columns that nearly give the target away, as one that was filled in after the outcome does."""

import numpy as np

from ..data.training import TrainingData

_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 30, 5_000, 2_000_000
# Shares of the target's variance. Of two equal classes, the first is about 96% of rows labelled rightly.
_TELLS_CLASSES, _TELLS_NUMBERS = 0.85, 0.95


def telling_columns(data: TrainingData) -> list[str]:
    """The names of the columns that each explain nearly all of the target."""
    most = max(min(_MOST_ROWS, _MOST_CELLS // len(data.columns)), 10 * _FEWEST_ROWS)
    sample = data.condensed(most).repeated(most)  # without copies, which would agree with each other
    if len(sample.targets) < _FEWEST_ROWS or not np.ptp(sample.targets):
        return []
    sample = sample.take(np.random.default_rng(0).permutation(len(sample.targets)))
    # In the order of a column, neighbours differ only by what that column leaves unexplained.
    ordered = sample.targets[np.argsort(sample.cells.T, axis=1, kind="stable")]
    if data.classes is None:
        unexplained = (np.diff(ordered) ** 2).mean(axis=1) / (2 * sample.targets.var())
    else:
        shares = np.bincount(sample.targets) / len(sample.targets)
        unexplained = (np.diff(ordered) != 0).mean(axis=1) / (1 - shares @ shares)
    telling = 1 - unexplained >= (_TELLS_NUMBERS if data.classes is None else _TELLS_CLASSES)
    return [data.columns[place].name for place in np.flatnonzero(telling)]
