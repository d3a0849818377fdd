"""Things that run a call: a native toolkit, or the CPU reference."""
