from django.apps import AppConfig


class JudgesConfig(AppConfig):
    name = "judges"

    def ready(self) -> None:
        # The app's background work, and the code that does it.
        from judges import tasks  # noqa: F401
        from judges.consult import authors, pending  # noqa: F401
