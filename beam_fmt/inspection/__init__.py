"""Takes a quick look at a sample of the input."""
