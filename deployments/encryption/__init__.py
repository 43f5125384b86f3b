"""The keys that encrypt stored secrets, and rotating them."""
