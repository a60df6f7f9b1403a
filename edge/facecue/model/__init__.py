"""The model file, and the shipped models."""
