"""The S3 API, for every request that is signed with Signature Version 4."""
