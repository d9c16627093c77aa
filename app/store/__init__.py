"""An open store: the catalogue and the vault together, and the records that tie them."""
