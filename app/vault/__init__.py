"""Keys, envelopes, manifests and the object store. Nothing here knows SQL or HTTP."""
