"""Random networks and the five structural mutations of section 3.1.

Every network keeps at least one hidden node, and every node at least one link in and one out.
"""

import numpy as np

from ..evolution import dispatch
from ..evolution.operators import Mutation
from ..evolution.stack import Stack
from ..evolution.toolbox import Toolbox
from ..jit import exact, kernel
from ..randomness import Randomness, below, uniform
from .evaluation import NetworkEvaluation, adequacy_of
from .network import NetworkSpace

# In the order in which they are applied.
STRUCTURAL_MUTATIONS = ("add_node", "delete_node", "add_connection", "delete_connection", "fuse_nodes")
_ADD_NODE, _DELETE_NODE, _ADD_CONNECTION, _DELETE_CONNECTION, _FUSE_NODES, _CREATE = range(6)
_FIRST_NODES = 2  # a new network has this many nodes or one more
_FIRST_LINKS = 4  # a new node has 1 to this many inputs
_UNKNOWN_TEMPERATURE = 0.5
_FEW_CLASSES = 3  # the most in the paper's tables
_SLOW_REMOVAL = 0.25


def grows_freely(evaluation: NetworkEvaluation) -> bool:
    """Whether too few connections are a greater danger than too many."""
    return evaluation.space.n_outputs >= _FEW_CLASSES or evaluation.penalty_strength > 0


class StructureChange(Mutation):
    """One of the five mutations. Where it is impossible, the network stays as it is."""

    def __init__(
        self, name: str, space: NetworkSpace, ranges: tuple[float, float], randomness: Randomness
    ) -> None:
        self.kind = STRUCTURAL_MUTATIONS.index(name)
        self.space = space
        self.ranges = ranges
        self.randomness = randomness

    def on_stack(self, stack: Stack, rows: np.ndarray) -> None:
        self._apply(stack.genes, rows, self.kind)

    def randomise(self, genes: np.ndarray) -> None:
        self._apply(genes, np.arange(len(genes)), _CREATE)

    def _apply(self, genes: np.ndarray, rows: np.ndarray, kind: int) -> None:
        self.space.check(genes)
        _change(
            genes, rows, kind, self.space.links, len(self.space.inputs), self.ranges, self.randomness.seed()
        )


class StructuralMutation(Mutation):
    """Applies each mutation with its rate times T = 1 - fitness, and deletes a connection if none fired.

    Removals have rate 1, a new connection `growth` for each output, and a new node twice that. The paper's
    fitness puts no price on size, so at equal rates networks fill up with connections that fit only noise. A
    network keeps a node for each output, up to half its room: with fewer, a run can settle on never telling
    two classes apart.

    Where networks grow freely, removals are slower and a network keeps all but one of its possible nodes.
    """

    def __init__(self, toolbox: Toolbox, growth: float) -> None:
        self.toolbox = toolbox
        outputs, room = toolbox.space.n_outputs, toolbox.space.max_nodes
        many = grows_freely(toolbox.evaluation)
        self.rates = np.full(len(STRUCTURAL_MUTATIONS), _SLOW_REMOVAL if many else 1.0)
        self.rates[[_ADD_NODE, _ADD_CONNECTION]] = min(2 * growth * outputs, 1), min(growth * outputs, 1)
        self.fewest_nodes = room - 1 if many else min(outputs, room // 2)

    def on_stack(self, stack: Stack, rows: np.ndarray) -> None:
        fired, counts = np.empty((len(self.rates), len(rows)), np.int64), np.zeros(len(self.rates), np.int64)
        adequacies = np.ascontiguousarray(adequacy_of(self.toolbox, stack.scores[:, 0]))
        _plan(adequacies, rows, self.rates, self.toolbox.randomness.seed(), fired, counts)
        for name, chosen, count in zip(STRUCTURAL_MUTATIONS, fired, counts.tolist(), strict=True):
            chosen = chosen[:count]
            if self.fewest_nodes > 1 and name in ("delete_node", "fuse_nodes"):
                nodes = np.count_nonzero(stack.genes[chosen, :-1, self.toolbox.space.links], axis=1)
                chosen = chosen[nodes > self.fewest_nodes]
            dispatch.mutate(getattr(self.toolbox, name), stack, chosen)


@kernel
def _plan(
    adequacies: np.ndarray,
    rows: np.ndarray,
    rates: np.ndarray,
    seed: int,
    fired: np.ndarray,
    counts: np.ndarray,
) -> None:
    stream = np.full(1, seed, np.uint64)
    for row in rows:
        temperature = 1 - adequacies[row] if 0 <= adequacies[row] <= 1 else _UNKNOWN_TEMPERATURE
        chosen = 0
        for kind in range(len(counts)):
            chosen |= int(uniform(stream) < temperature * rates[kind]) << kind
        if chosen == 0:
            chosen = 1 << _DELETE_CONNECTION
        for kind in range(len(counts)):
            fired[kind, counts[kind]] = row
            counts[kind] += (chosen >> kind) & 1


@exact
def _weight(stream: np.ndarray, bound: float) -> float:
    return (1 - uniform(stream)) * (bound if uniform(stream) < 0.5 else -bound)  # never 0


@exact
def _count(values: np.ndarray) -> int:
    count = 0
    for value in values:
        count += value != 0
    return count


@exact
def _pick(values: np.ndarray, present: bool, stream: np.ndarray) -> int:
    """The position of a random non-zero (`present`) or zero value, or -1 if there is none."""
    candidates = _count(values) if present else len(values) - _count(values)
    skip = below(stream, candidates)
    for position in range(len(values)):
        if (values[position] != 0) == present:
            if skip == 0:
                return position
            skip -= 1
    return -1


@exact
def _find(node: np.ndarray, links: int, source: float) -> int:
    """The node's link from an input, or -1."""
    for link in range(links):
        if node[link] == source and node[links + link] != 0:
            return link
    return -1


@exact
def _link(node: np.ndarray, links: int, source: float, exponent: float) -> None:
    used = _count(node[links : 2 * links])
    if used < links and exponent != 0:
        node[used], node[links + used] = source, exponent


@exact
def _link_new_input(node: np.ndarray, links: int, n_inputs: int, bound: float, stream: np.ndarray) -> None:
    if node[2 * links - 1] == 0:
        source = float(below(stream, n_inputs))
        while _find(node, links, source) >= 0:
            source = float(below(stream, n_inputs))
        _link(node, links, source, _weight(stream, bound))


@exact
def _clear(node: np.ndarray) -> None:
    for field in range(len(node)):
        node[field] = 0


@exact
def _add_node(
    network: np.ndarray, links: int, n_inputs: int, ranges: tuple[float, float], stream: np.ndarray
) -> None:
    place = _pick(network[:-1, links], np.bool_(False), stream)
    if place >= 0:
        node = network[place]
        for _ in range(1 + below(stream, min(links, _FIRST_LINKS))):
            _link_new_input(node, links, n_inputs, ranges[0], stream)
        for field in range(2 * links, len(node)):
            node[field] = _weight(stream, ranges[1])


@exact
def _add_connection(
    node: np.ndarray, links: int, n_inputs: int, ranges: tuple[float, float], stream: np.ndarray
) -> None:
    """One new link into the node or out of it, with every absent one equally likely."""
    outgoing = node[2 * links :]
    free_in, free_out = links - _count(node[links : 2 * links]), len(outgoing) - _count(outgoing)
    if below(stream, free_in + free_out) < free_in:
        _link_new_input(node, links, n_inputs, ranges[0], stream)
    elif free_out:
        outgoing[_pick(outgoing, np.bool_(False), stream)] = _weight(stream, ranges[1])


@exact
def _delete_connection(node: np.ndarray, links: int, stream: np.ndarray) -> None:
    outgoing, last = node[2 * links :], _count(node[links : 2 * links]) - 1
    spare_out = _count(outgoing) - 1
    if below(stream, last + max(spare_out, 0)) < last:
        link = below(stream, last + 1)
        node[link], node[links + link] = node[last], node[links + last]
        node[last] = node[links + last] = 0
    elif spare_out > 0:
        outgoing[_pick(outgoing, np.bool_(True), stream)] = 0


@exact
def _fuse(a: np.ndarray, b: np.ndarray, links: int, fused: np.ndarray, stream: np.ndarray) -> None:
    """Equation 7 for shared connections. Each other one is inherited with probability 0.5."""
    _clear(fused)
    for link in range(_count(a[links : 2 * links])):
        shared = _find(b, links, a[link])
        if shared >= 0:
            _link(fused, links, a[link], (a[links + link] + b[links + shared]) / 2)
        elif uniform(stream) < 0.5:
            _link(fused, links, a[link], a[links + link])
    for link in range(_count(b[links : 2 * links])):
        if _find(a, links, b[link]) < 0 and uniform(stream) < 0.5:
            _link(fused, links, b[link], b[links + link])
    for field in range(2 * links, len(a)):
        if (a[field] != 0 and b[field] != 0) or uniform(stream) < 0.5:
            fused[field] = a[field] + b[field]
    if fused[links] == 0:
        _link(fused, links, a[0], a[links])
    for field in range(len(a)):
        if field < 2 * links or _count(fused[2 * links :]):  # with no way out, it keeps a's
            a[field] = fused[field]
    _clear(b)


@kernel
def _change(
    genes: np.ndarray,
    rows: np.ndarray,
    kind: int,
    links: int,
    n_inputs: int,
    ranges: tuple[float, float],
    seed: int,
) -> None:
    stream, fused = np.full(1, seed, np.uint64), np.empty(genes.shape[2])
    for row in rows:
        network = genes[row]
        nodes = network[:-1, links]
        chosen = _pick(nodes, np.bool_(True), stream)
        if kind == _CREATE:
            for _ in range(_FIRST_NODES + (uniform(stream) < 0.5)):
                _add_node(network, links, n_inputs, ranges, stream)
            for field in range(2 * links, network.shape[1]):
                network[-1, field] = _weight(stream, ranges[1])
        elif kind == _ADD_NODE or chosen < 0:
            _add_node(network, links, n_inputs, ranges, stream)
        elif kind == _ADD_CONNECTION:
            _add_connection(network[chosen], links, n_inputs, ranges, stream)
        elif kind == _DELETE_CONNECTION:
            _delete_connection(network[chosen], links, stream)
        elif _count(nodes) > 1 and kind == _DELETE_NODE:
            _clear(network[chosen])
        elif _count(nodes) > 1 and kind == _FUSE_NODES:
            partner = chosen
            while partner == chosen:
                partner = _pick(nodes, np.bool_(True), stream)
            _fuse(network[chosen], network[partner], links, fused, stream)
