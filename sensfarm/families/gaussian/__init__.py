"""Gaussian networks behind the family interface."""
