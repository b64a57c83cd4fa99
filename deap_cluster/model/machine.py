"""The one interpreter. It runs each instruction over a block of rows, for evolution and prediction alike.

An instruction is a row (opcode, destination, a, b, c). An operand of 0 or more is a scratch slot, and
~k is input k. The destination must differ from the operands, or the loops lose their vector form.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..jit import doubles_at, exact, inlined
from .primitives import BUILTINS, limit

BLOCK = 256  # rows; a program's slots then stay in the first-level cache
SLOT_BYTES = BLOCK * 8
CONSTANT = -1  # opcode: fill the destination with this instruction's constant
COPY = -2  # opcode: copy operand a

(_add, _sub, _mul, _div, _min, _max, _abs, _exp, _log, _sqrt, _tanh, _if, _gt, _softsign, _pow) = (
    exact(primitive.function) for primitive in BUILTINS.values()
)


@intrinsic
def _call_loop(_context: Any, address: Any, out: Any, a: Any, b: Any, c: Any, rows: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        signature = ir.FunctionType(ir.VoidType(), [ir.IntType(64)] * 5)
        builder.call(builder.inttoptr(arguments[0], signature.as_pointer()), arguments[1:])

    return types.void(*[types.int64] * 6), generate


@inlined
def _unary(function: Callable[..., float], out: Any, a: Any, rows: int) -> None:
    for i in range(rows):
        out[i] = function(a[i])


@inlined
def _binary(function: Callable[..., float], out: Any, a: Any, b: Any, rows: int) -> None:
    for i in range(rows):
        out[i] = limit(function(a[i], b[i]))


@exact
def address_of(operand: int, scratch: int, inputs: int, input_bytes: int) -> int:
    return scratch + operand * SLOT_BYTES if operand >= 0 else inputs + ~operand * input_bytes


@exact
def execute(
    code: np.ndarray,
    constants: np.ndarray,
    scratch: int,
    inputs: int,
    input_bytes: int,
    output: int,
    rows: int,
) -> None:
    """Run `code` on up to BLOCK rows. The last instruction writes to `output` unless that is 0.

    `scratch`, `inputs` and `output` are addresses, and `input_bytes` is the distance between inputs.
    """
    for line in range(len(code)):
        opcode = code[line, 0]
        at_out = output if output and line == len(code) - 1 else scratch + code[line, 1] * SLOT_BYTES
        at_a = address_of(code[line, 2], scratch, inputs, input_bytes)
        at_b = address_of(code[line, 3], scratch, inputs, input_bytes)
        at_c = address_of(code[line, 4], scratch, inputs, input_bytes)
        out, a, b, c = doubles_at(at_out), doubles_at(at_a), doubles_at(at_b), doubles_at(at_c)
        if opcode == CONSTANT:
            constant = constants[line]
            for i in range(rows):
                out[i] = constant
        elif opcode == COPY:
            for i in range(rows):
                out[i] = a[i]
        elif opcode == 0:
            _binary(_add, out, a, b, rows)
        elif opcode == 1:
            _binary(_sub, out, a, b, rows)
        elif opcode == 2:
            _binary(_mul, out, a, b, rows)
        elif opcode == 3:
            _binary(_div, out, a, b, rows)
        elif opcode == 4:
            _binary(_min, out, a, b, rows)
        elif opcode == 5:
            _binary(_max, out, a, b, rows)
        elif opcode == 6:
            _unary(_abs, out, a, rows)
        elif opcode == 7:
            _unary(_exp, out, a, rows)
        elif opcode == 8:
            _unary(_log, out, a, rows)
        elif opcode == 9:
            _unary(_sqrt, out, a, rows)
        elif opcode == 10:
            _unary(_tanh, out, a, rows)
        elif opcode == 11:
            for i in range(rows):
                out[i] = _if(a[i], b[i], c[i])
        elif opcode == 12:
            _binary(_gt, out, a, b, rows)
        elif opcode == 13:
            _unary(_softsign, out, a, rows)
        elif opcode == 14:
            _binary(_pow, out, a, b, rows)
        else:
            _call_loop(opcode, at_out, at_a, at_b, at_c, rows)
