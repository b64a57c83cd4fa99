"""What a fit measured, kept in `Model.info` as named numbers so that it travels with the model's file."""

from collections.abc import Mapping, Sequence
from itertools import count, takewhile
from typing import Any

from ..model.predictor import Predictor
from .metrics import MEASURES

# Whose held-out scores are kept, and what each is called.
CONTENDERS = {
    "formula": "formula",
    "linear": "linear model",
    "forest": "random forest",
    "baseline": "baseline",
}
_SETUP = ("rows", "folds", "groups", "weighted", "threshold")


def contenders_of(score: Mapping[str, Any]) -> dict[str, Any]:
    """The scores of each of the `CONTENDERS` within the `score` of a command."""
    return {"formula": score, **score.get("peers", {}), "baseline": score["baseline"]}


def held_out_entries(score: Mapping[str, Any]) -> dict[str, float]:
    """The `score` of a fit as entries of `info`."""
    entries = {name: score.get(name) for name in _SETUP} | {"folds": len(score["folds"])}
    for who, scores in contenders_of(score).items():
        entries |= {f"{who} {name}": scores.get(name) for name in (*MEASURES, "cut_short")}
    return {f"held_out {name}": float(value) for name, value in entries.items() if value is not None}


def held_out_of(model: Predictor) -> dict[str, Any] | None:
    """How the fit was scored, with each contender's measures under "scores". None if it was not."""
    if "held_out rows" not in model.info:
        return None
    scores = {
        who: {
            name: model.info[key]
            for name in (*MEASURES, "cut_short")
            if (key := f"held_out {who} {name}") in model.info
        }
        for who in CONTENDERS
    }
    setup = {name: model.info.get(f"held_out {name}") for name in _SETUP}
    return setup | {"scores": {who: measures for who, measures in scores.items() if measures}}


def front_entries(front: Sequence[Predictor]) -> dict[str, float]:
    """The size and validation loss of each model of a `front_`, as entries of `info`."""
    entries = {}
    for number, model in enumerate(each for each in front if "validation_loss" in each.info):
        entries[f"front {number} size"] = float(model.size)
        entries[f"front {number} loss"] = model.info["validation_loss"]
    return entries


def front_of(model: Predictor) -> list[tuple[float, float]]:
    """The size and validation loss of each formula that the search weighed, smallest first."""
    numbers = takewhile(lambda number: f"front {number} size" in model.info, count())
    return sorted((model.info[f"front {n} size"], model.info[f"front {n} loss"]) for n in numbers)
