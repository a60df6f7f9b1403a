"""Pixels to faces: one file a stage, and the Detector that joins them."""
