"""The routes for files, folders, versions and the trash."""
