"""What the user knows beforehand: directions, the most columns in a term, and terms that must stay."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ..data.training import TrainingData
from ..model.syntax import parse_term
from ..model.terms import Feature, Term, features_of
from ..settings import check_count
from .basis import Basis
from .factors import Product
from .trends import agreed, direction_of


class Constraints:
    """`directions` gives 1 or -1 for a column's position, and `included` lists the terms that must stay."""

    def __init__(
        self,
        data: TrainingData,
        features: Mapping[int, Feature],
        monotonic_cst: Any = None,
        max_interaction: int | None = None,
        include: Iterable[str] | None = None,
        primitives: Sequence[Any] = (),
    ) -> None:
        self.columns = data.columns
        self.directions = _directions(monotonic_cst, data)
        self.max_interaction = (
            None if max_interaction is None else check_count("max_interaction", max_interaction)
        )
        texts = [] if include is None else list(include) if isinstance(include, Iterable) else [include]
        if isinstance(include, str) or not all(isinstance(text, str) for text in texts):
            raise ValueError(f"include must be a list of terms as text, such as ['log(x0)'], got {include!r}")
        self.included = {self._parsed(text, features, primitives): text for text in texts}

    @property
    def monotonic(self) -> dict[str, int]:
        """The directions by name, of the columns that a formula can read."""
        named = ((self.columns[position], sign) for position, sign in self.directions.items())
        return {column.name: sign for column, sign in named if column.kind != "ignored"}

    def sign_of(self, term: Term) -> float:
        """The sign that the term's weight must have, 0 if it may have either, or NaN if it is not allowed."""
        read = {feature.column for feature in features_of([term])}
        if len(read) > (self.max_interaction or len(read)):
            return np.nan
        signs = [
            sign * direction_of(term, column, self.columns)
            for column, sign in self.directions.items()
            if column in read
        ]
        return agreed([each for each in signs if each])

    def signs_of(self, products: Sequence[Product], basis: Basis) -> np.ndarray:
        if not self.directions and self.max_interaction is None:
            return np.zeros(len(products))
        for each in products:
            if each not in basis.signs:
                basis.signs[each] = self.sign_of(basis.term_of(each))
        return np.array([basis.signs[each] for each in products], np.float64)

    def allowed(self, products: Iterable[Product], basis: Basis) -> list[Product]:
        """Those of the products that keep the constraints, each in its plainest form."""
        products = list(map(basis.plainest, dict.fromkeys(filter(None, products))))
        if not self.directions and self.max_interaction is None:
            return products
        return [
            each
            for each, sign in zip(products, self.signs_of(products, basis).tolist(), strict=True)
            if sign == sign
        ]

    def _parsed(self, text: str, features: Mapping[int, Feature], primitives: Sequence[Any]) -> Term:
        try:
            term = parse_term(text, self.columns, primitives, features)
        except ValueError as error:
            raise ValueError(f"include cannot read {text!r}: {error}") from None
        read = {feature.column for feature in features_of([term])}
        if not read:
            raise ValueError(f"include has {text!r}, which reads no column")
        if len(read) > (self.max_interaction or len(read)):
            raise ValueError(
                f"include has {text!r}, which reads {len(read)} columns, but "
                f"max_interaction is {self.max_interaction}"
            )
        if np.isnan(self.sign_of(term)):
            names = [self.columns[column].name for column in self.directions if column in read]
            raise ValueError(
                f"include has {text!r}, which contradicts monotonic_cst: no weight "
                f"makes it follow the directions of {names}"
            )
        return term


def _directions(given: Any, data: TrainingData) -> dict[int, int]:
    if given is None:
        return {}
    names = [column.name for column in data.columns]
    if not isinstance(given, Mapping):
        if np.shape(given) != (len(names),):
            raise ValueError(
                f"monotonic_cst must be a dict of column names, or a list with "
                f"a number for each of the {len(names)} columns"
            )
        given = dict(enumerate(given))
    directions: dict[int, int] = {}
    for key, sign in given.items():
        is_position = isinstance(key, int | np.integer) and 0 <= key < len(names)
        if str(key) not in names and not is_position:
            raise ValueError(f"monotonic_cst names {key!r}, which is not a column of X")
        position = (
            int(key)
            if is_position and (str(key) not in names or len(given) == len(names))
            else names.index(str(key))
        )
        if sign not in (-1, 0, 1):
            raise ValueError(f"monotonic_cst must give -1, 0 or 1 for {names[position]!r}, got {sign!r}")
        if directions.setdefault(position, int(sign)) != sign:
            raise ValueError(
                f"monotonic_cst gives {names[position]!r} two directions that contradict each other"
            )
        if sign and not data.columns[position].has_order:
            raise ValueError(
                f"monotonic_cst names {names[position]!r}, whose categories have no order; "
                "make it an ordered category"
            )
    directions = {position: sign for position, sign in directions.items() if sign}
    if directions and data.classes is not None and len(data.classes) > 2:
        raise ValueError(
            f"monotonic_cst needs two classes or a regression, but y has {len(data.classes)} classes"
        )
    return directions
