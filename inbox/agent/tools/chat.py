"""Built-in tools for asking the chat, and for the Agent's notes."""

from typing import Any, ClassVar

from pydantic import Field

from inbox.agent import notes
from inbox.agent.request import notes_of
from inbox.agent.tools.base import Asker, Builtin, InChatOnly, Scope
from inbox.turns.deferred import PostedQuestion


class AskUser(InChatOnly):
    """Ask the people in the chat one or more questions, in turn, and wait for the answers."""

    name: ClassVar[str] = "ask_user"
    questions: list[PostedQuestion] = Field(min_length=1, max_length=10)

    async def interview(self, call_id: str, ask: Asker) -> list[dict[str, Any]]:
        answers = []
        for number, question in enumerate(self.questions, 1):
            position = f"{number}/{len(self.questions)}" if len(self.questions) > 1 else None
            answer = await ask(key=f"{call_id}#{number}", question=question.as_ask(position))
            words = {"also_wrote": answer.text} if answer.selected and answer.text else {}
            answers.append(
                {"question": question.title, "answer": list(answer.selected) or answer.text} | words
            )
        return answers


class SearchNotes(Builtin):
    """Search your notes, and get the sections that match best."""

    name: ClassVar[str] = "search_notes"
    read_only: ClassVar[bool] = True
    query: str

    @classmethod
    def offered(cls, scope: Scope) -> bool:
        return bool(scope.deployment.agent.notes or scope.deployment.agent.knows_manual)

    def run(self, scope: Scope) -> str:
        found = notes.search(notes_of(scope.deployment.agent), self.query, limit=3)
        return "\n\n".join(map(str, found)) or "Nothing in the notes matches."
