"""Syncs of a site that keeps changing, and searches while each is under way."""

import threading
from dataclasses import dataclass, field

from tests.chaos.library import QUESTION, passages_of
from tests.chaos.work.base import Work

_LOOK_SECONDS = 0.3


@dataclass(frozen=True)
class Search:
    edition: int
    """The one that the site had."""
    was_ready: bool
    """Whether the base had said that the sync was over."""
    found: list


@dataclass
class Syncs(Work):
    promise = "A sync ended whole, and no search saw half of one"

    asked: int = 0
    """The last edition that a sync was asked for."""
    searches: list = field(default_factory=list)
    _one_at_a_time: threading.Lock = field(default_factory=threading.Lock)

    def set_up(self, run):
        fields = {"name": "site", "url": f"{run.stage.far_end.url}/site/"}
        base = run.client.json("POST", "knowledge-bases", json=fields)
        agent = run.client.json("POST", "agents", json={"name": "librarian", "knowledge": [base["id"]]})
        self._base, self._agent = f"knowledge-bases/{base['id']}", f"agents/{agent['id']}"
        ready = run.wait_until(lambda: run.client.json("GET", self._base)["state"] == "ready")
        assert ready is not None, run.client.json("GET", self._base)

    def begin(self, run):
        """The site changes only between syncs, as a crawl of a changing site is rightly a mixture."""
        if not self._one_at_a_time.acquire(blocking=False):
            return
        self.asked = run.stage.far_end.library.edition = self.asked + 1
        run.client.json("POST", f"{self._base}/sync")
        while not self._search(run).was_ready:
            run.client.pause(_LOOK_SECONDS)
        self._one_at_a_time.release()

    def _search(self, run):
        is_ready = run.client.json("GET", self._base)["state"] == "ready"
        results = run.client.json("POST", f"{self._agent}/search", json={"question": QUESTION})["results"]
        found = [each["text"] for each in results if QUESTION in each["text"]]
        self.searches.append(Search(self.asked, is_ready, found))
        return self.searches[-1]

    def breaches(self, evidence):
        latest = 0
        for search in self.searches:
            allowed = [search.edition] if search.was_ready else range(latest, search.edition + 1)
            whole = [each for each in allowed if sorted(search.found) == sorted(passages_of(each))]
            if not whole:
                when = "after" if search.was_ready else "during"
                yield f"a search {when} sync {search.edition} found {search.found}"
            latest = max([latest, *whole])
        if self.asked not in (0, *(search.edition for search in self.searches if search.was_ready)):
            yield f"sync {self.asked} never ended"

    def tally(self, evidence):
        ended = sum(search.was_ready for search in self.searches)
        return {"syncs": ended, "searches during a sync": len(self.searches) - ended}
