"""The steps of a decision. Each reads a Case, and none has a side effect."""
