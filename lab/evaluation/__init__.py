"""How good a model is, always beside controls that need no network."""
