"""What a Turn's messages point at: fetching what we lack, choosing what may be shown, and writing it out."""
