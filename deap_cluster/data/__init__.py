"""Tables in files: find the header (`sheets`), read the cells (`cells`), type the columns (`inputs`)."""
