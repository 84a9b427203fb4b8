"""How runs are kept. docs/results.md describes the layout."""
