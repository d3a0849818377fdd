"""The faults that benchmarks/mutation.py plants, and how they are chosen."""
