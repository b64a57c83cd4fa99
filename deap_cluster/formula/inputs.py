"""The inputs of one run of linear GP: a sample of the columns and of the formula's own terms."""

import numpy as np

from ..model.terms import Step, Term
from .folding import Affine, is_test
from .plain import PlainTerms
from .pool import Pool
from .scoring import ScoreTest

MOST_COLUMNS = 64
_MOST_TERMS = 12
_LARGEST_TERM = 40  # nodes; a larger one is not built on
_FAVOUR = 2.0  # log-odds for a column that the formula reads already
_STRICT_OWN_ZEROS, _LENIENT_OWN_ZEROS = 0.15, 0.6  # shares; a true interaction shows best centred
_FARTHEST_ZERO = 8  # deviations; a product about a farther one is nearly a sum
_NEGATED_SHARE = 0.2
_PILE = 0.1  # the share of rows at a term's end that shows a hinge
_SAMPLE_ROWS = 256


def draw_inputs(
    plain: PlainTerms, test: ScoreTest, generator: np.random.Generator
) -> tuple[list[Affine], np.ndarray]:
    """What each input stands for, and their values. Tests are 0 or 1, and the rest have deviation 1."""
    own, costs = test.head.pool, test.costs
    favoured = len(plain.input_columns) > MOST_COLUMNS
    favour = np.isin(plain.input_columns, list(test.head.used_columns) if favoured else [])
    drawn = plain.pool.take(np.argsort(-generator.gumbel(_FAVOUR * favour))[:MOST_COLUMNS]).on(test.rows)
    built = [i for i, term in enumerate(own.terms) if _is_built(term) and own.sizes[i] < _LARGEST_TERM]
    reused = own.take(generator.permutation(np.array(built, np.int64))[:_MOST_TERMS])
    own_zero_share = _STRICT_OWN_ZEROS if costs.strict else _LENIENT_OWN_ZEROS
    return _placed(drawn.join(reused), own_zero_share, generator)


def _is_built(term: Term) -> bool:
    return isinstance(term, Step) and term.primitive.name != "log"


def _placed(
    pool: Pool, own_zero_share: float, generator: np.random.Generator
) -> tuple[list[Affine], np.ndarray]:
    """Choose where each input's 0 lies, which decides what a product with it means.

    That is the mean, or at times a positive column's own 0; a hinge's flat end; or a test's false.
    """
    values, means, deviations = pool.values, pool.moments[:, 0], pool.moments[:, 1]
    deviations = np.where(deviations > 0, deviations, 1.0)
    lows, highs, sample = values.min(axis=1), values.max(axis=1), values[:, :_SAMPLE_ROWS]
    at_low, at_high = (sample == lows[:, None]).mean(axis=1), (sample == highs[:, None]).mean(axis=1)
    built, draws = np.array(list(map(_is_built, pool.terms))), generator.random(len(values))
    two_valued = (at_low + at_high > 1 - 1e-9) & (highs > lows)
    own_zeros = -means / deviations
    near_own_zero = (own_zeros <= lows + 1e-4) & (own_zeros > -_FARTHEST_ZERO)
    zeros = np.where(near_own_zero & (draws < own_zero_share), own_zeros, 0.0)
    zeros = np.where(two_valued | (built & (at_low > _PILE)), lows, zeros)
    negated = np.where(two_valued, draws < _NEGATED_SHARE, built & (at_high > np.maximum(at_low, _PILE)))
    zeros = np.where(negated, highs, zeros)
    factors = np.where(negated, -1.0, 1.0) / np.where(two_valued, highs - lows, 1.0)
    shifts = np.where(np.abs(own_zeros - zeros) > 1e-4, factors * (own_zeros - zeros), 0.0)
    affines = np.column_stack([factors / deviations, shifts])
    tests = two_valued & np.array(list(map(is_test, pool.terms)))
    affines[tests] = affines[tests].round()  # exactly the test or its opposite, without float32's error
    inputs = [Affine(term, *each) for term, each in zip(pool.terms, affines.tolist(), strict=True)]
    return inputs, (values - zeros.astype(np.float32)[:, None]) * factors.astype(np.float32)[:, None]
