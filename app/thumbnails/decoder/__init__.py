"""What runs outside the server, with no keys: the fork server, and a decoder for each picture."""
