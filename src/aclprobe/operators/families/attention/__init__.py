"""Attention, for inference and for training."""
