"""Every method's models explain themselves, read back and refit, also with awkward names and categories."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from model_shapes import AWKWARD, examples

import deap_cluster

CASES = [
    *((f"{method}Classifier", classes) for method in ("Formula", "LGP", "PUNN") for classes in (2, 3)),
    *((f"{method}Regressor", None) for method in ("Formula", "LGP", "PUNN")),
    ("LGPNoveltyDetector", None),
]
words = st.lists(st.sampled_from(AWKWARD), min_size=4, max_size=4, unique=True)


def table(seed, names, categories, classes):
    generator = np.random.default_rng(seed)
    a, b, (kind, level) = (
        generator.uniform(1, 9, 250),
        generator.normal(size=250),
        generator.integers(4, size=(2, 250)),
    )
    signal = np.maximum(a - 4, 0) + 2 * b * (kind < 2) + level + generator.normal(0, 0.3, 250)
    ordered = pd.Categorical.from_codes(level, categories, ordered=True)
    cells = [a, np.where(a > 8.5, np.nan, b), np.take(categories, kind), ordered]
    y = signal if classes is None else np.take(categories, pd.qcut(signal, classes, labels=False))
    return pd.DataFrame(dict(zip(names, cells, strict=True))), y


@pytest.mark.parametrize(("name", "classes"), CASES)
@examples(4)
@given(seed=st.integers(0, 99), names=words, categories=words)
def test_contributions_sum_and_the_text_predicts_the_same(name, classes, seed, names, categories):
    X, y = table(seed, names, categories, classes)
    model = getattr(deap_cluster, name)(population_size=30, generations=5, random_state=seed).fit(X, y).model_
    rows = pd.concat([X, pd.DataFrame([[-1e6, 1e6, "unseen", None]], columns=names)], ignore_index=True)
    parsed, scores = deap_cluster.parse(model.to_text()), model.scores(rows)
    np.testing.assert_array_equal(parsed.scores(rows), scores)
    assert parsed.predict(rows).tolist() == model.predict(rows).tolist()
    assert parsed.importances == pytest.approx(model.importances)
    for label, own in zip(model.plain_classes if classes == 3 else [None], scores.T, strict=True):
        for by in ("term", "column"):
            assert parsed.contributions(rows, by, label).sum(axis=1).to_numpy() == pytest.approx(
                own, 1e-9, 1e-9
            )
    if name != "LGPNoveltyDetector":
        refitted = parsed.refit(X, y)
        targets = y if classes is None else pd.Index(model.plain_classes).get_indexer(y)
        before, after = (model.loss.values(each.scores(X).T, targets).mean() for each in (model, refitted))
        assert refitted.terms == parsed.terms
        assert after <= before + 0.02
