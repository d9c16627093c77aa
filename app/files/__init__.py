"""Files, folders, versions and the trash."""
