"""A hook for the tests of interrupted runs."""

from deap_cluster.evolution import Hook


class Probe(Hook):
    """Notes the generations that really run, and presses Ctrl-C after one of them."""

    def __init__(self, interrupt_at=None):
        self.interrupt_at, self.seen = interrupt_at, []

    def after_generation(self, run):
        self.seen.append(run.generation)
        if run.generation == self.interrupt_at:
            raise KeyboardInterrupt
