"""From a spec and the files that it names to a frozen plan."""
