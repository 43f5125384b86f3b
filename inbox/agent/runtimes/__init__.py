"""The bundled runtimes. They are registered by entry point, like any other."""
