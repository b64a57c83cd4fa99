"""The `export` command."""

import sys
from argparse import Namespace

from .arguments import FORMATS
from .files import check_output, open_model, rows_for, source_of, write_text, writing

_ONLY_FOR = {"dialect": "sql", "keep": "sql", "rows": "excel"}


def export(options: Namespace) -> None:
    out = options.out
    form = options.format or FORMATS.get(out.suffix.lower() if out else "")
    given = {name: needed for name, needed in _ONLY_FOR.items() if getattr(options, name)}
    form = form or next(iter(given.values()), "text")
    for name, needed in given.items():
        if form != needed:
            raise ValueError(f"--{name} works only with --format {needed}")
    if form == "excel" and out is None and (out := options.model.with_suffix(".xlsx")).exists():
        raise ValueError(f"{out} exists; name the workbook with --out")
    check_output(out, options.model, options.rows)
    model = open_model(options)
    if form == "excel":
        X = rows_for(model, source_of(options, options.rows)).X if options.rows else None
        with writing(out):
            model.to_excel(out, X)
        print(f"Wrote {out}", file=sys.stderr)
        return
    writers = {
        "text": model.__str__,
        "editable": model.to_text,
        "latex": model.to_latex,
        "python": model.to_python,
        "sql": lambda: model.to_sql(options.table, options.keep, dialect=options.dialect),
    }
    write_text(writers[form](), out)
