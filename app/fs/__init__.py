"""The file system. Every entrance reads and changes files through `FileSystem`."""
