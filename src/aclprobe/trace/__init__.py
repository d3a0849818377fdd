"""A run of `trace`: runs a program, records its calls, and judges them for each chip."""
