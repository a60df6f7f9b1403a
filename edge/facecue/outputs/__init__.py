"""Where events go: JSON lines, MQTT, snapshots on disk, a command and the preview page."""
