"""The benchmark: what tracing costs, and how far its estimates are from the truth."""
