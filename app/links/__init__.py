"""Links to files and folders, and drop links."""
