"""Storing an inbound. No model or network call happens here, and the platform waits for it."""
