"""Boolean circuits for the DES S-boxes."""
