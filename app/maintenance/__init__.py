"""Start-up, clean-up and checks of a whole store."""
