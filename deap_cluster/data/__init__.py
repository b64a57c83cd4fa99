"""Tables, from files or in memory: one schema for their columns, and the rows, weights and samples to fit."""
