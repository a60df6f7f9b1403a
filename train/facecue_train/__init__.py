"""Trains facecue models on a workstation, and exports them for the device."""
