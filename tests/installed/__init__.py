"""Checks of AstraBox as a user installs it: in a new environment, without the `dev` extra."""
