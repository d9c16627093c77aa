"""The routes that make links, and those that a link's holder may call."""
