"""What every classifier here is: an input encoding, terms and a linear head."""
