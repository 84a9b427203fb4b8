"""Inference in Gaussian networks. docs/methods.md derives the formulas."""
