"""Who may use the console and the API: logging in, groups and permissions."""
