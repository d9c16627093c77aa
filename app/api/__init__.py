"""The entrances. Each route parses a request, makes a call and shapes the reply."""
