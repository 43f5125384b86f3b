from django.apps import AppConfig


class ChannelsAppConfig(AppConfig):
    name = "channels_app"
    verbose_name = "Delivery"

    def ready(self) -> None:
        # These connect signals and declare the app's background work.
        from channels_app import tasks  # noqa: F401
        from channels_app.console import rooms  # noqa: F401
        from channels_app.console.watch import live  # noqa: F401
        from channels_app.operations import retention  # noqa: F401
        from channels_app.outbox import relay, send, unasked  # noqa: F401
        from channels_app.sources import supervisor  # noqa: F401
