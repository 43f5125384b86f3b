"""The built-in tool for asking the chat."""

from typing import Any, ClassVar

from pydantic import Field

from inbox.agent.tools.base import Asker, InChatOnly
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
