"""The HTTP server. No other package knows that it is uvicorn."""
