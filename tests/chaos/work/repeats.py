"""Posts to a platform with no idempotency keys, which shows a repeat. All of `work/` posts to one."""

from collections import Counter
from dataclasses import dataclass, field

from tests.chaos.work.base import Work


@dataclass
class Repeats(Work):
    promise = "Where a platform has no idempotency keys, every repeated post was flagged"

    deliveries: list = field(default_factory=list)
    """Those to such a platform."""

    def begin(self, run):
        return run.sender.say("direct", "keyless")

    def post_in_outage(self, run):
        """Returns once the platform has been asked to show such a post."""
        key = self.begin(run).key
        run.wait_until(lambda: key in run.stage.far_end.platform.offered)

    def collect(self, run):
        for each in run.deployments.values():
            if each["scene"] == "channel:keyless":
                self.deliveries += run.client.results("deliveries", deployment_id=each["id"])

    def breaches(self, evidence):
        for delivery, count in self._repeated(evidence):
            if not delivery["possible_duplicate"]:
                yield f"Delivery {delivery['id']} was posted {count} times with no flag"

    def tally(self, evidence):
        count = len(self._repeated(evidence))
        return {"repeats where there are no keys": count} if evidence.has_fault("platform-silence") else {}

    def _repeated(self, evidence):
        """A webhook's receipt is its idempotency key, by which the far end can count what it showed."""
        posts = Counter(post.idempotency_key for post in evidence.posts)
        return [(each, posts[key]) for each in self.deliveries for key in each["receipts"] if posts[key] > 1]
