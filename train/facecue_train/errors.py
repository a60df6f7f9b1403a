"""What training raises."""


class TrainingError(ValueError):
    """The data or the run cannot give a sound model. The message says why, and what to do."""
