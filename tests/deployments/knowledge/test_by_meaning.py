"""Saved answers and the grouping of questions, with an embedding model."""

from deployments.knowledge.alike import grouped

QUESTIONS = ["Vacation allowance?", "Parking allowance?", "Holidays allowance?"]


def test_questions_in_other_words_are_grouped_and_embedded_once(embeddings):
    assert grouped(QUESTIONS) == [[0, 2], [1]]
    embeddings.texts.clear()
    assert grouped([*QUESTIONS, "Automobile allowance?"]) == [[0, 2], [1, 3]]
    assert embeddings.texts == ["automobile allowance?"]


def test_an_outage_leaves_the_grouping_by_words(embeddings):
    embeddings.status = 500
    assert grouped(["Vacation days?", "Holidays days?", "days of vacation"]) == [[0, 2], [1]]


def test_a_saved_answer_is_found_by_meaning_and_leaves_no_file(embeddings, api, settings):
    url = f"/api/v1/agents/{api.post('/api/v1/agents', {'name': 'desk'}).json()['id']}"
    for question, answer in (("Holidays?", "28."), ("Parking?", "Row C.")):
        api.post(f"{url}/answers", {"question": question, "answer": answer})
    files = set(settings.HOME.rglob("*.npz"))
    assert api.post(f"{url}/search", {"question": "vacation"}).json()["results"][0]["text"] == "28."
    assert set(settings.HOME.rglob("*.npz")) == files
