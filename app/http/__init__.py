"""HTTP plumbing that the features share."""
