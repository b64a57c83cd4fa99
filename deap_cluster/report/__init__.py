"""One self-contained HTML page about a model and a table, for people who must sign the model off."""
