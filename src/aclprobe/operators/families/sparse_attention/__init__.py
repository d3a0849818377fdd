"""Attention to chosen keys or blocks, and the operators that choose or compress them."""
