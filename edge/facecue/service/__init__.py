"""The camera service: settings, the pipeline, systemd notification and the doctor."""
