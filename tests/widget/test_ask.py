"""``ask``: its file, and then the widget itself, in a browser against a live kernel."""

import os
import re
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pro_companion as pc
from pro_companion.widget.sitting import Sitting
from tests.encoders import tiny
from tests.widget import lab

TEXTS = ["=1+1 red", "<b>green</b>", "red,\n'green'", "007"]


@pytest.fixture(scope="module")
def model():
    return pc.LabelRanker(encoder="words", label_names=["red", "+green"], random_state=0).fit(TEXTS)


def press(widget, *answers):
    for answer in answers:
        widget._answer(widget, {"answer": answer, "at": widget.shown["at"]}, [])


def test_answers_are_saved_at_once_and_a_new_widget_resumes(model, tmp_path):
    questions, path = model.next_questions(TEXTS), tmp_path / "answers.csv"
    first = pc.ask(questions, path, "p1")
    assert not len(pc.read_feedback(path).item)
    press(first, "yes", "no", "yes", "undo")
    first._answer(first, {"answer": "yes", "at": 1}, [])  # A key pressed for an earlier question.
    saved = pc.read_feedback(path).to_frame()
    assert saved[["item", "label", "key"]].equals(questions[["item", "label", "key"]][:2])
    assert saved["answer"].tolist() == ["yes", "no"] and set(saved["annotator"]) == {"p1"}
    again = pc.ask(questions, path, "p1")
    assert again.shown["done"] == 2 and again.shown["question"]["text"] == questions["text"][2]
    press(again, "undo", *["no"] * 9)
    assert again.shown["at"] is None and len(pc.read_feedback(path).item) == 8
    assert sorted(set(pd.read_csv(path, dtype=str)["text"])) == sorted(["'=1+1 red", *TEXTS[1:]])
    assert pc.ask(questions, path, "p2").shown["done"] == 0


def test_people_who_share_a_file_lose_no_answer(model, tmp_path):
    questions = model.next_questions(TEXTS)

    def answer_all(name):
        sitting = Sitting(questions, tmp_path / "answers.csv", name)
        for at in range(8):
            sitting.record(at, "no")

    with ThreadPoolExecutor() as people:
        list(people.map(answer_all, "pqr"))
    assert np.bincount(pc.read_feedback(tmp_path / "answers.csv").annotator).tolist() == [8] * 3


def test_an_audit_is_answered_in_its_own_file(model, tmp_path):
    audit, path = model.audit_questions(TEXTS, 6), tmp_path / "audit.csv"
    audit.to_csv(path, index=False)
    press(pc.ask(path, path), "yes", "no", "no", "no")
    expected = model.report(TEXTS, audit=audit.assign(answer=["yes", *["no"] * 3, "", ""]))
    pd.testing.assert_frame_equal(model.report(TEXTS, audit=path), expected)
    with pytest.raises(ValueError, match="a file of its own"):
        pc.ask(model.next_questions(TEXTS), path)


def test_an_answer_that_cannot_be_saved_stays_on_the_screen(model, tmp_path):
    widget = pc.ask(model.next_questions(TEXTS), tmp_path / "answers.csv")
    (tmp_path / "answers.csv").chmod(0o444)
    press(widget, "yes")
    assert widget.shown["at"] == 0 and "read-only" in widget.shown["problem"]


def test_what_is_lacking_is_named(model, tmp_path, monkeypatch):
    with pytest.raises(ValueError, match=r"ends in \.csv"):
        pc.ask(model.next_questions(TEXTS), tmp_path / "answers.xlsx")
    with pytest.raises(ValueError, match="needs the columns"):
        pc.ask(pd.DataFrame({"text": TEXTS}), tmp_path / "answers.csv")
    monkeypatch.setitem(sys.modules, "pro_companion.widget.view", None)
    with pytest.raises(ImportError, match=r"pro-companion\[ask\]"):
        pc.ask(model.next_questions(TEXTS), tmp_path / "answers.csv")


MARKUP = "<img src=x onerror=alert(1)>"
SPY = f"""
import os
Path("pid").write_text(str(os.getpid()))
model.set_params(descriptions={{"sun": {MARKUP!r}}});
"""
SMALLER = {
    "google/siglip-base-patch16-224": "./siglip",
    "jpg": "png",
    "n=30": "n=9",
    "n=100": "n=5",
}


def cells_of_the_book():
    """To set up, ask a round, merge and audit, and save; with a tiny encoder and few questions."""
    page = (lab.ROOT / "book/text/project.md").read_text("utf-8")
    for old, new in SMALLER.items():
        page = page.replace(old, new)
    set_up, *others = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    return set_up + SPY, *others


@pytest.mark.site
def test_a_project_by_keyboard_survives_a_killed_kernel(tmp_path):
    if not lab.CHROMIUM:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium")
    from playwright.sync_api import expect

    lab.landscapes(tmp_path / "photos", 20)
    tiny.photo_model(tmp_path / "siglip", "siglip")

    def is_there(path, label):
        return bool(int(Path(path).stem) & (1 if label.startswith("sun") else 2))

    def answer(card, start, stop, total):
        for done in range(start, stop):
            expect(card.locator(".pc-count")).to_have_text(f"{done} of {total} answered")
            image, label = card.locator(".pc-image"), card.locator(".pc-label").inner_text()
            expect(image).to_have_js_property("naturalWidth", 800)
            assert card.locator(".pc-description").inner_text() == MARKUP * (label == "sun?")
            card.press("y" if is_there(image.get_attribute("alt"), label) else "n")
        expect(card.locator(".pc-count")).to_have_text(f"{stop} of {total} answered")

    with lab.notebook(tmp_path, *cells_of_the_book()) as page:
        lab.run(page, 0)
        card = lab.run(page, 1).locator(".pc-ask")
        answer(card, 0, 4, 9)
        card.get_by_role("button", name="not sure").click()
        answer(card, 5, 5, 9)
        page.keyboard.press("u")
        answer(card, 4, 5, 9)

        os.kill(int((tmp_path / "pid").read_text()), signal.SIGKILL)
        page.get_by_role("button", name="Ok", exact=True).click()  # It is restarted.
        assert len(pc.read_feedback(tmp_path / "answers.csv").item) == 5
        lab.run(page, 0)
        answer(lab.run(page, 1).locator(".pc-ask"), 0, 9, 9)
        answer(lab.run(page, 2).locator(".pc-ask"), 0, 5, 5)
        expect(lab.run(page, 3)).to_contain_text("f1_high")

    saved = pd.read_csv(tmp_path / "answers.csv")
    assert len(saved.drop_duplicates(["path", "label"])) == 14 == len(saved)
    assert (saved["answer"] == "yes").tolist() == list(map(is_there, saved["path"], saved["label"]))
    assert pc.load_model(tmp_path / "photos.npz").label_names_ in (
        ["water", "sun"],
        ["sun", "water"],
    )
