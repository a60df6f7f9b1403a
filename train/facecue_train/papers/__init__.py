"""The experiments of Liu and of Meynet, rerun with facecue's own committee and mixture."""
