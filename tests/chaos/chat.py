"""The platform, which records what it is given to show."""

import base64
import time
from dataclasses import dataclass, field

from starlette.responses import JSONResponse
from starlette.routing import Route

from tests.chaos.contents import digest_of
from tests.chaos.model import KEY
from tests.chaos.party import SILENCE, Party


@dataclass(frozen=True)
class Post:
    idempotency_key: str
    kind: str
    reply_to: str | None
    text: str
    file: str | None = None
    """The digest of its file."""
    at: float = field(default_factory=time.time, compare=False)

    @property
    def answers(self):
        """The keys that the model had before it, in order."""
        return KEY.findall(self.text)

    @property
    def about(self):
        """The keys that it answers, or that of the message whose failure it reports."""
        return [self.reply_to] if self.kind == "notice" else self.answers


class Platform(Party):
    def __init__(self):
        super().__init__()
        self.posts = []
        """In the order of arrival, repeats included."""
        self.offered, self.answered, self.failed = set(), set(), set()
        """The keys that have had an attempt at a reply, a reply, and a failure notice."""
        self.routes = [Route("/replies", self._post, methods=["POST"])]

    async def _post(self, request):
        body = await request.json()
        file = digest_of(base64.b64decode(body["files"][0]["data"])) if "files" in body else None
        post = Post(request.headers["webhook-id"], body["type"], body["reply_to"], body["text"], file)
        self.offered.update(post.answers)
        if self.mood == SILENCE:  # The worst case: it is shown, and the sender cannot know.
            self._show(post)
        if refusal := await self.refusal(request):
            return refusal
        self._show(post)
        return JSONResponse({})

    def _show(self, post):
        self.posts.append(post)
        (self.failed if post.kind == "notice" else self.answered).update(post.about)
