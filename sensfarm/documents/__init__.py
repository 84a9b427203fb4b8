"""Users' files as bytes, as text, and as checked YAML or JSON."""
