"""What every model here is: a bias plus weighted terms over a table's columns, under one loss."""
