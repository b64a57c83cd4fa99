"""`toolbox.cluster`: k-means on the vectors that describe individuals (section 3.2 of the HEPCD paper)."""

from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from ..randomness import Randomness
from ..settings import check_count
from .operators import Operator

_RESOLUTION = 2**-20  # of the largest value; k-means cannot part rows that differ by rounding alone


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


class KMeansClustering(Operator):
    """`cluster(vectors, k=4)` returns each row's cluster number. Fewer distinct rows give fewer clusters."""

    def __init__(self, randomness: Randomness, k: int = 4) -> None:
        self.randomness = randomness
        self.k = check_count("clusters", k)

    def __call__(self, vectors: np.ndarray, k: int | None = None) -> np.ndarray:
        k = self.k if k is None else check_count("k", k)
        seed = self.randomness.seed() % 2**32
        vectors = np.asarray(vectors, np.float64)
        vectors = np.ldexp(vectors, -np.frexp(np.abs(vectors).max())[1])  # so that no square underflows
        distinct = np.rint(vectors / _RESOLUTION).astype(np.int32)
        numbers: dict[bytes, int] = {}
        which = np.array([numbers.setdefault(vector.tobytes(), len(numbers)) for vector in distinct])
        if len(numbers) <= k:
            return which
        _, first, counts = np.unique(which, return_index=True, return_counts=True)
        from sklearn.cluster import KMeans  # takes a second to import, and most runs never cluster

        with _openmp().limit(limits=1):  # its sums depend on the thread count
            means = KMeans(k, n_init=1, random_state=seed).fit(vectors[first], sample_weight=counts)
        return means.labels_[which]
