"""Hooks that see the whole run, and so need no individuals made for them."""

import warnings
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .run import Run


class Hook:
    """A plain `hook(gen, population, logbook)` costs a list of individuals each generation. This does not."""

    def start(self, run: "Run") -> None:
        """Called before generation 0, and before `restore`."""

    def after_generation(self, run: "Run") -> bool:
        """Return True to end the run for good. Replace `run.population` rather than change it in place."""
        return False

    def finish(self, run: "Run") -> None:
        """Called once, however the run ends, and after the last checkpoint. It may set `run.answer`."""

    def settings(self) -> Any:
        """What a checkpoint's fingerprint should know about this hook."""

    def state(self) -> Any:
        """What a checkpoint keeps: numbers, text, arrays, lists and dicts that will not change later."""

    def restore(self, state: Any, run: "Run") -> None:
        """Take up a stored `state`."""


class Stall(Hook):
    """Ends a run whose best fitness has not improved for `generations` generations."""

    def __init__(self, generations: int) -> None:
        self.generations = generations

    def after_generation(self, run: "Run") -> bool:
        return run.generation - run.improved_at >= self.generations

    def settings(self) -> Any:
        return self.generations


class Progress(Hook):
    """A progress bar: on standard error in a terminal, and a widget in a notebook that has them."""

    def start(self, run: "Run") -> None:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "IProgress not found")  # the text bar serves as well
            from tqdm.auto import tqdm

        class Bar(tqdm):
            monitor_interval = 0  # no background thread

        self._bar = Bar(total=run.ngen, unit="gen", leave=False)

    def after_generation(self, run: "Run") -> bool:
        self._bar.set_postfix_str(f"best {run.best.scores[0, 0] / run.best.weights[0]:.6g}", refresh=False)
        self._bar.update(run.generation - self._bar.n)
        return False

    def close(self) -> None:
        self._bar.close()
