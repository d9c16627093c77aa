"""Team folders and their members."""
