"""Asking what a decision has to wait for: a chat policy, the platform or the judge."""
