from django.apps import AppConfig


class InboxConfig(AppConfig):
    name = "inbox"

    def ready(self) -> None:
        # These connect signals and declare the app's background work.
        from inbox import tasks  # noqa: F401
        from inbox.agent import preloading  # noqa: F401
        from inbox.turns import journal, removed_answers, run  # noqa: F401
