"""What loading a model raises."""


class ModelError(ValueError):
    """A model is missing, damaged, foreign, oversized or too new. The message says which."""
