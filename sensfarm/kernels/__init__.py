"""What every compiled kernel is made of: the decorator, vector lanes and random streams."""
