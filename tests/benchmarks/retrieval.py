"""The quality of the search, by `astrabox learn` and `astrabox evaluate` with the default settings.

Besides each whole set, it learns parts of it, so that the other pages' questions become unanswerable.
"""

import json
import random
import shutil
import sys
import tarfile

from tests.e2e.harness import Install
from tests.paths import PUBLIC_DATA, ROOT

_ARCHIVE = PUBLIC_DATA / "questions/sets.tar.xz"
_TARGETS = {"aws_dev": (0.65, 0.90, 0.75), "mtrag_dev": (0.88, 0.96, 0.75)}
_FIGURES = ("hit@1", "hit@5", "balanced_accuracy")
_LEARNING_SECONDS = 1800


def _sets(folder):
    yield ROOT / "tests/deployments/knowledge/office"
    if not _ARCHIVE.exists():
        print(f"Skipping the public questions: there is no {_ARCHIVE}.", file=sys.stderr)
        return
    with tarfile.open(_ARCHIVE) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # New in Python 3.11.4.
        archive.extractall(folder)
    yield from (folder / name for name in _TARGETS)


def _parts(whole, folder):
    """A random half of the pages, and ten of those that answer a question."""
    lines = (whole / "questions.jsonl").read_text().splitlines()
    questions, chance = [json.loads(line) for line in lines], random.Random(0)
    pages = sorted(page.relative_to(whole / "pages").as_posix() for page in whole.glob("pages/*/*"))
    cited = sorted({page for question in questions for page in question["documents"]})
    for label, kept in ("half", chance.sample(pages, len(pages) // 2)), ("ten", chance.sample(cited, 10)):
        part = folder / f"{whole.name}, {label}"
        for page in kept:
            (part / "pages" / page).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(whole / "pages" / page, part / "pages" / page)
        relabelled = ({**each, "documents": sorted({*each["documents"]} & {*kept})} for each in questions)
        (part / "questions.jsonl").write_text("\n".join(map(json.dumps, relabelled)))
        yield part


def _score(install, source):
    agent = install.create("agents", name=source.name)["id"]
    install.run("learn", source / "pages", "--agent", agent, timeout=_LEARNING_SECONDS)
    command = ("evaluate", agent, source / "questions.jsonl", "--json")
    report = json.loads(install.run(*command).stdout)
    assert report["by_meaning"], "The embedding model could not be had."
    install.env["ASTRABOX_EMBEDDING_MODEL_NAME"] = "none"
    by_words = json.loads(install.run(*command).stdout)
    del install.env["ASTRABOX_EMBEDDING_MODEL_NAME"], report["misses"], by_words["misses"]
    return {**report, "by_words": by_words}


def measure(folder):
    sets = list(_sets(folder / "sets"))
    sets += [part for whole in sets if whole.name in _TARGETS for part in _parts(whole, folder / "parts")]
    with Install(folder / "install", cluster=False) as install:
        install.start(only="web")
        return {source.name: _score(install, source) for source in sets}


def rows(results):
    for name, report in results.items():
        for figure, target in zip(_FIGURES, _TARGETS.get(name, (None,) * 3), strict=True):
            yield f"{name}: {figure}, %", report[figure] * 100, None, target and (">=", target * 100)
