"""`toolbox.cluster`: k-means on the networks' vectors of correctly classified rows (section 3.2)."""

import numpy as np
from sklearn.cluster import KMeans

from ..evolution.blas import thread_pools
from ..evolution.operators import Operator
from ..randomness import Randomness
from ..settings import check_count


class KMeansClustering(Operator):
    """`cluster(vectors, k=4)` returns each row's cluster number. Fewer distinct rows give fewer clusters."""

    def __init__(self, randomness: Randomness, k: int) -> None:
        self.randomness = randomness
        self.k = check_count("clusters", k)

    def __call__(self, vectors: np.ndarray, k: int | None = None) -> np.ndarray:
        k = self.k if k is None else check_count("k", k)
        seed = self.randomness.seed() % 2**32
        vectors = np.asarray(vectors, np.float64)
        numbers: dict[bytes, int] = {}
        which = np.array([numbers.setdefault(vector.tobytes(), len(numbers)) for vector in vectors])
        if len(numbers) <= k:
            return which
        _, first, counts = np.unique(which, return_index=True, return_counts=True)
        with thread_pools().limit(limits=1, user_api="openmp"):  # its sums depend on the thread count
            return (
                KMeans(k, n_init=1, random_state=seed)
                .fit(vectors[first], sample_weight=counts)
                .labels_[which]
            )
