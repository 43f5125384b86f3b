"""What the Agent learns from its chats: votes, corrections, gaps and memory. See docs/learning.md."""
