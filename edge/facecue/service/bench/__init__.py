"""Times the detector on this device, and describes the device."""
