"""The preview page: a small web server, and the files that it serves."""
