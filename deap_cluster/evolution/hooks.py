"""The hooks behind `stall=` and `verbose=`."""

import warnings
from typing import Any

from .run import Hook, Run


class Stall(Hook):
    """Ends a run whose best fitness has not improved for `generations` generations."""

    def __init__(self, generations: int) -> None:
        self.generations = generations

    def after_generation(self, run: Run) -> bool:
        return run.generation - run.improved_at >= self.generations

    def settings(self) -> Any:
        return self.generations


class Progress(Hook):
    """A progress bar: on standard error in a terminal, and a widget in a notebook that has them."""

    in_checkpoints = False

    def start(self, run: Run) -> None:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "IProgress not found")  # the text bar serves as well
            from tqdm.auto import tqdm

        class Bar(tqdm):
            monitor_interval = 0  # no background thread

        self._bar = Bar(total=run.ngen, unit="gen", leave=False)

    def after_generation(self, run: Run) -> bool:
        self._bar.set_postfix_str(f"best {run.best.scores[0, 0] / run.best.weights[0]:.6g}", refresh=False)
        self._bar.update(run.generation - self._bar.n)
        return False

    def close(self) -> None:
        self._bar.close()
