"""Layers that carry a state of fixed size along a sequence: the gated delta rule and causal convolutions."""
