"""Who did what: recorded for each request, sealed, and read by administrators."""
