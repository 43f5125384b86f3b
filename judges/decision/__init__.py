"""Deciding what becomes of a message, and carrying that decision out."""
