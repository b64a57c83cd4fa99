"""The table and settings with which release 0.1.0 (commit 4aadae1) wrote the files in this folder.

For each method, `NAME.json` is the model and `NAME.npz` the checkpoint of `estimator(NAME).fit(*table())`.
`scores.npz` holds each model's scores on that table.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import deap_cluster

FOLDER = Path(__file__).parent
METHODS = {
    "formula": "FormulaClassifier",
    "lgp": "LGPClassifier",
    "punn": "PUNNClassifier",
    "novelty": "LGPNoveltyDetector",
}


def table():
    generator = np.random.default_rng(0)
    age, dose = generator.uniform(20, 80, 300).round(), generator.lognormal(0, 0.6, 300)
    site = generator.choice(["north", "south", "east"], 300)
    score = (age - 50) * dose / 10 + 2 * (site == "north") + generator.logistic(size=300)
    X = pd.DataFrame({"age": age, "dose": np.where(np.arange(300) % 11, dose, np.nan), "site": site})
    return X, np.where(score > 1, "ill", "well")


def estimator(name, **settings):
    settings = {"population_size": 20, "generations": 10, "random_state": 0} | settings
    return getattr(deap_cluster, METHODS[name])(**settings)
