"""The one interpreter. It runs each instruction over a block of rows, for evolution and prediction alike.

An instruction is nine 64-bit words: the address of its loop (see `loops`), that of the loop which takes over
if the first gives up, the destination, operands a, b and c, and three floats. A place of 0 or more is a byte
offset into the scratch slots, and ~k is one into the inputs. The destination must differ from the operands,
or the loops lose their vector form.
"""

from ..jit import call_routine, exact, integers_at

BLOCK = 512  # rows of float64; a program's slots then stay in the first-level cache
SLOT_BYTES = BLOCK * 8
LOOP, FALLBACK, TARGET, SOURCE, NUMBERS, N_WORDS = 0, 1, 2, 3, 6, 9


@exact
def address_of(place: int, scratch: int, inputs: int) -> int:
    return scratch + place if place >= 0 else inputs + ~place


@exact
def execute(code: int, length: int, scratch: int, inputs: int, output: int, rows: int) -> None:
    """Run `length` instructions on a slot's worth of rows. The last one writes to `output` unless that is 0.

    `code`, `scratch`, `inputs` and `output` are addresses.
    """
    for line in range(length):
        at = code + line * N_WORDS * 8
        words = integers_at(at)
        out = output if output and line == length - 1 else scratch + words[TARGET]
        a = address_of(words[SOURCE], scratch, inputs)
        b = address_of(words[SOURCE + 1], scratch, inputs)
        c = address_of(words[SOURCE + 2], scratch, inputs)
        if call_routine(words[LOOP], out, a, b, c, at + NUMBERS * 8, rows):
            call_routine(words[FALLBACK], out, a, b, c, at + NUMBERS * 8, rows)
