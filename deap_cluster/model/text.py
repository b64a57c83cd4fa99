"""The formula as text for people."""

from typing import TYPE_CHECKING

from .terms import Feature, Step, Term

if TYPE_CHECKING:
    from .model import Model


def format_term(model: "Model", term: Term) -> str:
    if isinstance(term, Feature):
        column = model.columns[term.column]
        return (
            f'({column.name} == "{column.categories[term.category]}")'
            if term.kind == "equals"
            else column.name
        )
    if isinstance(term, Step):
        parts = [format_term(model, operand) for operand in term.operands]
        symbol = term.primitive.symbol
        return f"({f' {symbol} '.join(parts)})" if symbol else f"{term.primitive.name}({', '.join(parts)})"
    return f"{term:.4g}"


def format_model(model: "Model") -> str:
    return "\n".join(
        f"{w.round(3)} {format_term(model, t)}" for w, t in zip(model.weights.T, model.terms, strict=True)
    )
