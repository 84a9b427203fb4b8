"""Posteriors: planned once, then evaluated for batches of scenarios."""
