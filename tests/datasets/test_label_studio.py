import json

import pandas as pd
import pytest

import pro_companion as pc

pytestmark = pytest.mark.filterwarnings("error")


def result(kind, value, name="choice", to="image"):
    key = "selected" if kind == "pairwise" else kind
    return {"from_name": name, "to_name": to, "type": kind, "value": {key: value}}


def task(data, *results, number=1, **fields):
    annotation = {"completed_by": 3, "was_cancelled": False, "result": list(results)} | fields
    guess = {"result": [result("choices", ["a model's guess"])]}
    return {"id": number, "data": data, "annotations": [annotation], "predictions": [guess]}


@pytest.fixture
def read(tmp_path):
    def read(*tasks, text=None, **options):
        (tmp_path / "export.json").write_text(text or json.dumps(tasks, indent=1))
        rows = pc.read_feedback(tmp_path / "export.json", **options).to_frame().to_numpy()
        return [" ".join(str(cell) for cell in row if pd.notna(cell)) for row in rows]

    return read


def test_choices_are_tags_and_cancelled_annotations_are_skipped(read, tmp_path):
    tasks = [
        task({"image": "/data/upload/2/0a1b2c3d-a.jpg"}, result("choices", ["sky", "tie"])),
        task({"image": "b.jpg"}, result("choices", ["fog"]), was_cancelled=True),
        task(
            {"image": "/data/local-files/?d=photos/c%201.jpg"},
            result("choices", ["sky"]),
            completed_by={"id": 4, "email": "p4@example.org"},
        ),
    ]
    assert read(*tasks) == [
        "a.jpg sky tag 3",
        "a.jpg tie tag 3",
        "photos/c 1.jpg sky tag p4@example.org",
    ]
    paths = [tmp_path / "photos" / name for name in ("c 1.jpg", "b.jpg", "a.jpg")]
    assert pc.read_feedback(tmp_path / "export.json", paths).item.tolist() == [2, 2, 0]


def test_yes_and_no_answer_for_the_label_of_the_task_or_of_the_control(read):
    asked = task({"item": 5, "label": "sky"}, result("choices", ["No"]))
    named = task({"item": 2}, result("choices", ["Yes"], name="snow"))
    assert read(asked, named) == ["5 sky no 3", "2 snow yes 3"]
    unnamed = task({"item": 5, "word": "sky"}, result("choices", ["No"]), number=9)
    with pytest.raises(ValueError, match="task 9: 'No' does not say which label"):
        read(unnamed)
    assert read(unnamed, columns={"label": "word"}) == ["5 sky no 3"]


def test_a_taxonomy_gives_its_last_steps_unless_they_clash(read):
    paths = [["Sky", "Fog"], ["Sky", "Other"], ["Sea", "Other"]]
    tags = read(task({"text": "a"}, result("taxonomy", paths)))
    assert tags == ["a Fog tag 3", "a Sky/Other tag 3", "a Sea/Other tag 3"]


def test_two_labels_are_compared(read):
    data = {"item": "a", "text1": "sky", "text2": "sun"}
    results = [result("pairwise", side, "pw", to="pw") for side in ("left", "right", "none")]
    results += [result("choices", [choice]) for choice in ("sun", "Left", "About the same")]
    answers = ["sky beats sun", "sun beats sky", "sun beats sky", "sky beats sun", "sky same sun"]
    tasks = [task(data, one, completed_by=None) for one in results]
    assert read(*tasks) == [f"a {answer}" for answer in answers]
    data = {"item": "a", "this": "sky", "that": "sun"}
    chosen = task(data, result("pairwise", "left", "pw", to="pw"))
    assert read(chosen, columns={"left": "that", "right": "this"}) == ["a sun beats sky 3"]
    with pytest.raises(ValueError, match="were compared"):
        read(chosen)


def test_a_ranking_gives_every_pair_and_buckets_give_answers(read):
    data = {"item": "a", "list": [{"id": i, "title": title} for i, title in enumerate("xyz")]}
    for ranking in (["2", "0", "1"], {"rank": ["2", "0", "1"]}):
        pairs = read(task(data, result("ranker", ranking, name="rank")))
        assert pairs == ["a z beats x 3", "a z beats y 3", "a x beats y 3"]
    buckets = {"_": ["0"], "relevant": ["2"], "not_relevant": ["1"]}
    assert read(task(data, result("ranker", buckets, name="rank"))) == ["a z yes 3", "a y no 3"]


def test_a_task_s_number_is_never_a_row_s_number(read, tmp_path):
    read(task({"audio": "a.wav"}, result("choices", ["bell"]), number=41))
    assert pc.read_feedback(tmp_path / "export.json").items == ["41"]
    with pytest.raises(ValueError, match="a task's id is not a row's number"):
        pc.read_feedback(tmp_path / "export.json", items=50)


def test_other_results_are_pointed_out(read):
    with pytest.warns(UserWarning, match="1 result.*'rating'"):
        assert read(task({"item": "a"}, result("rating", 4))) == []


def choices(*pairs):
    return [
        task({"text": f"t{n}"}, result("choices", [c], name)) for n, (name, c) in enumerate(pairs)
    ]


def test_a_word_that_may_be_an_answer_is_no_label_in_silence(read):
    assert read(*choices(("fox", "Present"), ("owl", "Absent"))) == ["t0 fox yes 3", "t1 owl no 3"]
    with pytest.warns(UserWarning, match="left out"):
        assert read(*choices(("fox", "Yes"), ("owl", "Not sure"))) == ["t0 fox yes 3"]
    for pairs in (
        [("fox", "Nein")],
        [("fox", "Evet"), ("owl", "Evet")],
        [("a", "Yes"), ("a", "Half")],
    ):
        with pytest.raises(ValueError, match="look like answers"):
            read(*choices(*pairs))
    assert read(*choices(("mood", "Positive"), ("mood", "Negative")))[0] == "t0 Positive tag 3"


@pytest.mark.parametrize(
    "start",
    ["/data/", "", "https://example.org/ls/data/", "/storage-data/uploaded/?filepath="],
)
def test_an_upload_is_found_under_the_name_that_it_had(read, start):
    uploaded = task(
        {"image": f"{start}upload/7/00c0ffee-red_fox_2.jpg"}, result("choices", ["fox"])
    )
    assert read(uploaded, items=["a/owl.jpg", "a/red fox (2).jpg"]) == [
        "a/red fox (2).jpg fox tag 3"
    ]


def test_two_uploads_of_one_name_are_two_items(read):
    tasks = [task({"image": f"upload/7/{c * 8}-a.jpg"}, result("choices", [c])) for c in "ef"]
    assert len({row.split()[0] for row in read(*tasks)}) == 2
    with pytest.raises(ValueError, match="one file name"):
        read(*tasks, items=["a.jpg", "b.jpg"])


def test_tasks_that_nobody_did_are_skipped_and_not_untagged(read, tmp_path):
    read(
        task({"text": "tagged"}, result("choices", ["fox"])),
        task({"text": "looked at"}),
        task({"text": "cancelled"}, was_cancelled=True),
        {"id": 4, "data": {"text": "waiting"}, "annotations": []},
    )
    feedback = pc.read_feedback(tmp_path / "export.json")
    assert feedback.skipped.tolist() == [2, 3]
    texts = ["not exported", *feedback.items]
    assert feedback.with_items(texts).skipped.tolist() == [0, 3, 4]
    assert pc.read_feedback(tmp_path / "export.json", texts).skipped.tolist() == [0, 3, 4]


def test_the_short_export_leads_to_the_full_one(read):
    record = {"id": 8, "text": "a", "annotator": 1, "annotation_id": 5, "lead_time": 2.5}
    with pytest.raises(ValueError, match=r"JSON-MIN.*export JSON"):
        read(record | {"topic": "fox"})
    with pytest.raises(ValueError, match="a task's id is not a row's number"):
        read(record | {"label": "fox"}, items=10)
    assert read(record | {"label": "fox"}, items=["9", "8"]) == ["8 fox tag 1"]


def test_only_the_named_controls_are_read(read):
    results = result("choices", ["late"], "topic"), result("choices", ["good"], "review")
    tasks = [task({"text": text}, *results, result("rating", 4, "stars")) for text in "ab"]
    assert read(*tasks, columns={"label": "topic"}) == ["a late tag 3", "b late tag 3"]
    assert len(read(*tasks, columns={"label": ["topic", "review"]})) == 4
    with pytest.raises(ValueError, match="has no control 'topics'"):
        read(*tasks, columns={"label": "topics"})


def test_storage_writes_each_annotation_by_itself(read):
    note = {"result": [result("choices", ["late"])], "completed_by": {"id": 5}}
    stored = note | {"id": 7, "task": {"id": 2, "data": {"text": "a"}}}
    assert read(text=json.dumps(stored)) == ["a late tag 5"]


def test_flat_records_are_a_table(read):
    records = [
        {"id": 8, "image": "a.jpg", "annotator": 1, "label": {"choices": ["sky", "sun"]}},
        {"id": 9, "image": "b.jpg", "annotator": 2, "label": "sky"},
    ]
    tags = ["a.jpg sky tag 1", "a.jpg sun tag 1", "b.jpg sky tag 2"]
    assert read(*records) == read(text="\n".join(map(json.dumps, records))) == tags


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{"data": {},\n"annotations": [', "line 2: not valid JSON"),
        ("[]", "must hold a list of tasks"),
        ('[{"id": 4, "data": {}, "annotations": [{"result": [7]}]}]', "task 4 is not as Label"),
    ],
)
def test_a_fault_is_named(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text=text)
