"""How large a run is, and how long its faults and the servers' waits last."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Pace:
    messages: int
    """Plain ones. The other kinds of work add theirs."""
    outage: float
    """How many seconds a fault lasts."""
    lease: float
    patience: float = 30
    """How many seconds work may take to catch up after a fault."""
    webs: int = 2
    forks: bool = False
    """Whether servers start as forks of a process that has the libraries, which is quicker."""
    in_a_row: int = 1
    """So many faults strike before work is given time to catch up."""
    rate: float = 50
    """The most plain messages a second."""
    settings: dict = field(default_factory=dict)

    @property
    def env(self):
        settings = {"LEASE_SECONDS": self.lease, **self.settings}
        return {f"ASTRABOX_{name}": str(value) for name, value in settings.items()}


# Unless they are set, a silent model is noticed after two minutes, and a busy hook runs once a minute.
FULL = Pace(2000, outage=10, lease=15, settings={"MODEL_TIMEOUT_SECONDS": 10, "HOOK_GAP_SECONDS": 4})
# It must pass on a busy machine, so its patience only ends a run that would hang.
SHORT = Pace(
    60,
    outage=0.5,
    lease=5,
    patience=120,
    webs=1,
    forks=True,
    in_a_row=7,
    settings={
        "MODEL_TIMEOUT_SECONDS": 3,
        "DELIVERY_TIMEOUT_SECONDS": 3,
        "SWEEP_SECONDS": 1,
        "RETRY_FIRST_SECONDS": 0.2,
        "TURN_ATTEMPTS": 12,
        "HOOK_GATHER_SECONDS": 0.1,
        "HOOK_GAP_SECONDS": 0.5,
        "CRAWL_PAUSE_SECONDS": 0.01,
    },
)
