"""What a run asks of each kind of work."""

from abc import ABC, abstractmethod


class Work(ABC):
    promise: str

    def set_up(self, run):  # noqa: B027
        """Make what it needs, while no fault strikes."""

    @abstractmethod
    def begin(self, run):
        """Start one more, and do people's part in it. This has a thread of its own."""

    def is_done(self, run):
        """Whether all that was begun has ended. The run itself waits for the replies to messages."""
        return True

    def stop(self, run):  # noqa: B027
        """End what would go on by itself."""

    def collect(self, run):  # noqa: B027
        """Read its records from the API."""

    @abstractmethod
    def breaches(self, evidence):
        """Yield what breaks its promise."""

    @abstractmethod
    def tally(self, evidence):
        """How often each thing happened that must happen. A zero fails the run."""
