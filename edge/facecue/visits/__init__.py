"""Frames to events: the motion gate, tracks and best shots."""
