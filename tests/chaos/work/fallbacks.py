"""Messages to an Agent whose model has a fallback."""

from dataclasses import dataclass, field

from tests.chaos.model import BY_THE_FALLBACK
from tests.chaos.work.base import Work


@dataclass
class Fallbacks(Work):
    promise = "A fallback took over during each outage of the model"

    in_outages: list = field(default_factory=list)
    """The keys of the messages for which the model was kept down."""

    def set_up(self, run):
        model = None
        for path in ("fallback", "v1"):
            fields = {"name": path, "model_name": "fake", "base_url": f"{run.stage.far_end.url}/{path}"}
            model = run.client.json("POST", "models", json={**fields, "fallback": model})["id"]
        run.deploy("with a fallback", agent={"model": model})

    def begin(self, run):
        return run.sender.say("fallback", "with a fallback")

    def ask_in_outage(self, run):
        """Returns once the message has its reply, or the time for that is up."""
        key = self.begin(run).key
        self.in_outages.append(key)
        run.wait_until(lambda: key in run.stage.far_end.platform.answered)

    def breaches(self, evidence):
        yield from (f"no fallback answered {key}" for key in self.in_outages if not _took_over(evidence, key))

    def tally(self, evidence):
        count = sum(_took_over(evidence, message.key) for message, _ in evidence.stories("fallback"))
        return {"replies by a fallback": count} if evidence.has_fault("model-") else {}


def _took_over(evidence, key):
    return any(post.text.startswith(BY_THE_FALLBACK) for post in evidence.replies[key])
