"""What the desktop and phone clients of Nextcloud need, on top of WebDAV."""
