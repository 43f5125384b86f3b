"""The console's theme and sidebar. Its pages are in the apps."""
