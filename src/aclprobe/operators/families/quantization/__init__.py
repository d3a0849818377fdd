"""Quantization to narrow dtypes, alone or after an activation, and the way back."""
