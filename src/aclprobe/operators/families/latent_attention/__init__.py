"""From the hidden states to the queries and the cached keys of multi-head latent attention (MLA)."""
