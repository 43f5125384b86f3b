"""Whether a question in other words gets its saved answer and joins its gap, and a neighbouring one does not.

The constants were chosen on the odd lines of the file. The even lines are held out.
"""

import json

from tests.e2e.harness import Install
from tests.fakes.server import wait_for
from tests.paths import ROOT

_OFFICE = ROOT / "tests/deployments/knowledge/office"
_KINDS = ("same", "different")
_GROUPING = """
import json
from deployments.knowledge.alike import grouped
print(json.dumps(grouped({questions!r})))
"""


def _search(install, agent, question):
    return install.api.post(f"agents/{agent}/search", json={"question": question}).json()


def _answered(install, topics):
    """The share of each kind that gets the topic's saved answer, and how many get another topic's."""
    agent = install.create("agents", name=f"desk-{len(install.results('agents'))}")["id"]
    install.run("learn", _OFFICE / "pages", "--agent", agent)
    for topic in topics:
        install.create(f"agents/{agent}/answers", question=topic["question"], answer=topic["answer"])
    wait_for(lambda: _search(install, agent, topics[0]["question"])["answerable"], "the saved answers")
    own, others = {kind: [] for kind in _KINDS}, 0
    for topic in topics:
        for kind in _KINDS:
            for question in topic[kind]:
                found = _search(install, agent, question)
                first = found["results"][0] if found["answerable"] else {}
                own[kind].append(first.get("text") == topic["answer"])
                others += first.get("title") == "Saved answer" and not own[kind][-1]
    return {**{kind: sum(own[kind]) / len(own[kind]) for kind in _KINDS}, "of_another_topic": others}


def _merged(install, topics):
    """The share of each kind that is in the row of its topic's question, when all are asked."""
    questions = [topic["question"] for topic in topics]
    questions += [question for topic in topics for kind in _KINDS for question in topic[kind]]
    groups = json.loads(install.run("shell", "-v0", "-c", _GROUPING.format(questions=questions)).stdout)
    row = {questions[n]: number for number, group in enumerate(groups) for n in group}
    joined = {
        kind: [row[question] == row[topic["question"]] for topic in topics for question in topic[kind]]
        for kind in _KINDS
    }
    return {kind: sum(joined[kind]) / len(joined[kind]) for kind in _KINDS}


def measure(folder):
    topics = [json.loads(line) for line in (_OFFICE / "paraphrases.jsonl").read_text().splitlines()]
    results = {}
    for method, env in ("meaning", {}), ("words", {"ASTRABOX_EMBEDDING_MODEL_NAME": "none"}):
        with Install(folder / method, env, cluster=False) as install:
            install.start(only="web")
            for half, part in ("tuned", topics[::2]), ("held out", topics[1::2]):
                answered = _answered(install, part)
                results[f"{method}, {half}"] = {"saved answer": answered, "one gap": _merged(install, part)}
    return results


def rows(results):
    for name, found in results.items():
        for effect, shares in found.items():
            for kind in _KINDS:
                yield f"{kind.title()} question, {effect}, % ({name})", shares[kind] * 100, None, None
