"""How far each posterior of a batch is from the original."""
