"""WebDAV, as in RFC 4918 and RFC 4331."""
