"""The one interpreter. It runs each instruction over a block of rows, for evolution and prediction alike.

An instruction is eight 64-bit words: opcode, destination, operands a, b and c, and three floats.
A place of 0 or more is a byte offset into the scratch slots, and ~k is one into the inputs. The destination
must differ from the operands, or the loops lose their vector form.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..jit import doubles_at, exact, inlined, integers_at
from . import primitives
from .primitives import BUILTINS

BLOCK = 512  # rows; a program's slots then stay in the first-level cache
SLOT_BYTES = BLOCK * 8
OPCODE, TARGET, SOURCE, FACTOR, NUMBER, CODE, N_WORDS = 0, 1, 2, 5, 6, 7, 8
CONSTANT = -1  # opcode: fill the destination with NUMBER
AFFINE = -2  # opcode: a * FACTOR + NUMBER, which adds, subtracts or multiplies a constant in one pass
INDICATOR = -3  # opcode: FACTOR where a is the category CODE, and NUMBER elsewhere

limit, protect = exact(primitives.limit), exact(primitives.protect)
_compiled = [exact(primitive.function) for primitive in BUILTINS.values()]
_add, _sub, _mul, _div, _min, _max, _abs, _exp, _log, _sqrt, _tanh, _if, _gt, _softsign, _pow = _compiled[:15]
_sin, _cos, _square, _le, _and, _not = _compiled[15:]


def _generate_call(_context: Any, address: Any, out: Any, a: Any, b: Any, c: Any, rows: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        signature = ir.FunctionType(ir.VoidType(), [ir.IntType(64)] * 5)
        builder.call(builder.inttoptr(arguments[0], signature.as_pointer()), arguments[1:])

    return types.void(*[types.int64] * 6), generate


_call_loop: Any = intrinsic(_generate_call)


@inlined
def _unary(function: Callable[..., float], out: Any, a: Any, rows: int) -> None:
    for i in range(rows):
        out[i] = function(a[i])


@inlined
def _binary(function: Callable[..., float], out: Any, a: Any, b: Any, rows: int) -> None:
    for i in range(rows):
        out[i] = limit(function(a[i], b[i]))


@exact
def address_of(place: int, scratch: int, inputs: int) -> int:
    return scratch + place if place >= 0 else inputs + ~place


@exact
def execute(code: int, length: int, scratch: int, inputs: int, output: int, rows: int) -> None:
    """Run `length` instructions on up to BLOCK rows. The last one writes to `output` unless that is 0.

    `code`, `scratch`, `inputs` and `output` are addresses.
    """
    for line in range(length):
        words, numbers = integers_at(code + line * N_WORDS * 8), doubles_at(code + line * N_WORDS * 8)
        opcode = words[OPCODE]
        at_out = output if output and line == length - 1 else scratch + words[TARGET]
        at_a = address_of(words[SOURCE], scratch, inputs)
        at_b = address_of(words[SOURCE + 1], scratch, inputs)
        out, a, b = doubles_at(at_out), doubles_at(at_a), doubles_at(at_b)
        if opcode == CONSTANT:
            number = numbers[NUMBER]
            for i in range(rows):
                out[i] = number
        elif opcode == AFFINE:
            factor, number = numbers[FACTOR], numbers[NUMBER]
            for i in range(rows):
                out[i] = limit(a[i] * factor + number)
        elif opcode == INDICATOR:
            category, inside, outside = numbers[CODE], numbers[FACTOR], numbers[NUMBER]
            for i in range(rows):
                out[i] = inside if a[i] == category else outside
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
            c = doubles_at(address_of(words[SOURCE + 2], scratch, inputs))
            for i in range(rows):
                out[i] = _if(a[i], b[i], c[i])
        elif opcode == 12:
            _binary(_gt, out, a, b, rows)
        elif opcode == 13:
            _unary(_softsign, out, a, rows)
        elif opcode == 14:
            _binary(_pow, out, a, b, rows)
        elif opcode == 15:
            _unary(_sin, out, a, rows)
        elif opcode == 16:
            _unary(_cos, out, a, rows)
        elif opcode == 17:
            for i in range(rows):
                out[i] = limit(_square(a[i]))
        elif opcode == 18:
            _binary(_le, out, a, b, rows)
        elif opcode == 19:
            _binary(_and, out, a, b, rows)
        elif opcode == 20:
            _unary(_not, out, a, rows)
        else:
            _call_loop(opcode, at_out, at_a, at_b, address_of(words[SOURCE + 2], scratch, inputs), rows)
