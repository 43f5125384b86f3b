"""Messages that bring a file for the model, and messages whose tool returns one for the chat."""

import base64
from collections import defaultdict

from tests.chaos.contents import content_of, digest_of
from tests.chaos.traffic import Inbound
from tests.chaos.work.base import Work


class Files(Work):
    promise = "Every file arrived whole and once, in and out"

    def set_up(self, run):
        run.deploy("files", agent={"tools": ["export"]})

    def begin(self, run):
        number = next(run.sender.numbers)
        upload = Inbound(number, "upload", f"guest{number}", deployment="files")
        data = base64.b64encode(content_of(upload.key)).decode()
        upload.fields["attachments"] = [{"name": "log.txt", "media_type": "text/plain", "data": data}]
        run.sender.send_now(upload)
        run.sender.say("download", "files")

    def breaches(self, evidence):
        for message, _ in evidence.stories("upload"):
            digest = digest_of(content_of(message.key))
            if [post.text.count(digest) for post in evidence.replies[message.key]] != [1]:
                yield f"the model did not read the whole file of {message.key}, once"
        posted = defaultdict(list)
        for post in evidence.shown:
            posted[post.reply_to].append(post.file)
        for message, _ in evidence.stories("download"):
            if posted[message.key] != [None, digest_of(content_of(message.key))]:
                yield f"{message.key} did not get its text and then its whole file, once"

    def tally(self, evidence):
        sent_out = sum(bool(post.file) for post in evidence.shown)
        return {"files in": len(evidence.stories("upload")), "files out": sent_out}
