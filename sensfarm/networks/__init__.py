"""Frozen models, their graphs, and the questions asked of them."""
