"""A numba pipeline for users' primitives, in which `0.0 ** -2` is infinite like `1.0 / 0.0`.

numba raises ZeroDivisionError for a negative whole exponent, whatever its error model.
"""

import operator
from typing import Any

from numba import types
from numba.core import ir
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.untyped_passes import IRProcessing
from numba.extending import overload

_BINARY = ("binop", "inplace_binop")


def _power(base: Any, exponent: Any) -> Any:
    return base**exponent


@overload(_power, jit_options={"error_model": "numpy"})
def _power_for(base, exponent):  # type: ignore[no-untyped-def]
    if isinstance(base, types.Float) and isinstance(exponent, types.Integer):
        return lambda base, exponent: 1.0 / base**-exponent if exponent < 0 else base**exponent
    return lambda base, exponent: base**exponent


@register_pass(mutates_CFG=False, analysis_only=False)
class _ReplacePowers(FunctionPass):
    _name = "deap_cluster_powers"

    def __init__(self) -> None:
        FunctionPass.__init__(self)

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for assignment in block.find_insts(ir.Assign):
                value = assignment.value
                if isinstance(value, ir.Global) and value.value is pow:
                    assignment.value = ir.Global(value.name, _power, value.loc)
                elif getattr(value, "op", None) in _BINARY and value.fn in (operator.pow, operator.ipow):
                    value.fn = value.immutable_fn = _power
        return True


class InfinitePowers(CompilerBase):
    def define_pipelines(self) -> list[Any]:
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_ReplacePowers, IRProcessing)
        passes.finalize()
        return [passes]
