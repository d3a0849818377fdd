"""Sets a page beside the checks that were recovered, and finds calls on which they disagree."""
