"""How far gctrace's figures are from a known truth, and how often its ranges hold it."""
