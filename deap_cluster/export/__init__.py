"""A model in other languages.

`program` lowers a model to a graph of elementary operations (`graph`), reading its cells as `inputs` says and
each primitive from its Python source (`translate`, `reader`). `writer` prints that graph with one table of
templates for each language.
"""
