import gzip
import io
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pro_companion as pc

pytestmark = pytest.mark.filterwarnings("error")

CLEAN = "item,label,answer,annotator\n007,sky,yes,p1\n007,été,no,p2\n7,sky,,\n7,NA,no,p1\n"
SAID = ["007 sky yes p1", "007 été no p2", "7 NA no p1"]


def said(feedback):
    rows = feedback.to_frame().itertuples(index=False)
    return [" ".join(str(cell) for cell in row if pd.notna(cell)) for row in rows]


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "answers.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return pc.read_feedback(tmp_path / "answers.csv", **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace("\n", "\r\n").encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        gzip.compress(CLEAN.encode("utf-8-sig")),
        "Checks, March, first, round\n\n" + CLEAN.replace(",", " , ") + ",,,\n",
        "# checks, round 1\n# " + CLEAN,
        CLEAN.replace("\n7,NA", "\nitem,label,answer,annotator\n7,NA"),
        CLEAN.replace("sky,,", "sky"),
        CLEAN.replace("sky,yes", "SKY.,yes"),
        CLEAN.replace("yes", "TRUE").replace(",no", ",False"),
        CLEAN.replace("yes", "1.0").replace(",no", ",0.0"),
        CLEAN.replace("yes", "+1").replace(",no", ",-1"),
        CLEAN.replace("yes", "Y").replace(",no", ",n"),
        CLEAN.replace("item,label,answer,annotator", "ImageID,LabelName,Confidence,Worker ID"),
        CLEAN.replace("answer", "is_absent").replace("yes", "0").replace(",no", ",1"),
        pd.read_csv(io.StringIO(CLEAN), dtype=str, keep_default_na=False).iloc[:, ::-1].to_csv(),
    ],
)
def test_ordinary_files_read_as_the_clean_one(read, text):
    feedback = read(text)
    assert said(feedback) == SAID
    assert feedback.items == ["007", "7"] and feedback.label_names == ["NA", "sky", "été"]


@pytest.mark.parametrize(
    "text",
    [
        "item,label\na,sun\na,sky\nb,\nc,sun",
        "item,tags\na,sun|sky\nb\nc,sun",
        "item,labels\na,\"['sun', 'sky']\"\nb,[]\nc,['sun']",
    ],
)
def test_labels_without_answers_are_tags(read, text):
    feedback = read(text)
    assert said(feedback) == ["a sun tag", "a sky tag", "c sun tag"]
    assert feedback.items == ["a", "b", "c"] and feedback.tagging


@pytest.mark.parametrize(
    "text",
    [
        "item,label,answer,other\na,sky,tag,\na,sun,no,\nb,fog,beats,sky\nb,sun,same,fog",
        "item,label,answer,winner,loser,tie\na,sky,tag\na,sun,no\nb,,,fog,sky\nb,,,sun,fog,1",
        "item,label,answer,winner,loser\na,sky,tag\na,sun,no\nb,,,fog,sky\nb,,same,sun,fog",
        "item,tags,label,left,right,answer\na,sky\na,,sun,,,no\nb,,,sky,fog,right\nb,,,sun,fog,tie",
        "item,tag,label,answer,a,b,winner\na,sky,sun,no\nb,,,,sky,fog,fog\nb,,,,sun,fog,both",
    ],
)
def test_any_mix_in_one_table(read, text):
    assert said(read(text)) == ["a sky tag", "a sun no", "b fog beats sky", "b sun same fog"]


def test_questions_come_back_partly_filled_in(read):
    questions = pd.DataFrame({"item": [4, 0, 6], "label": ["sun", "sky", "fog"]})
    questions["answer"] = [True, False, None]
    for feedback in (pc.read_feedback(questions), read(questions.to_csv())):
        assert feedback.item.tolist() == [4, 0] and said(feedback) == ["4 sun yes", "0 sky no"]
        assert feedback.shape == (7, 3) and feedback.items is None and not feedback.tagging
    assert pc.read_feedback(questions, items=10).shape == (10, 3)
    assert said(pc.read_feedback(questions.assign(answer=np.nan))) == []


def test_rows_follow_items_and_columns_follow_label_names(read):
    feedback = read(CLEAN, items=[7, "unasked", "007"], label_names=["été", "fog", "sky", "NA"])
    assert feedback.item.tolist() == [2, 2, 0] and feedback.label.tolist() == [2, 0, 3]
    assert feedback.shape == (3, 4)


def test_items_may_be_photographs(read, tmp_path):
    paths = [tmp_path / "alps/1.jpg", tmp_path / "alps/2.jpg", tmp_path / "sea/1.jpg"]
    text = "id,file,label\n1,2.JPG,sky\n2,sea\\1.jpg,sun\n3,https://example.org/x/alps/1.jpg,sky"
    assert read(text, items=paths).item.tolist() == [1, 2, 0]
    with pytest.raises(ValueError, match=r"line 2: item '1.jpg' .* fits several"):
        read("file,label\n1.jpg,sky", items=paths)


def test_a_frame_may_hold_floats_lists_and_an_index():
    frame = pd.DataFrame({"item": [2.0, 0.0], "tags": [np.array(["a", "b"]), {"c"}]})
    feedback = pc.read_feedback(frame.assign(annotator=[5, None]).set_index("item"))
    assert said(feedback) == ["2 a tag 5", "2 b tag 5", "0 c tag"]


def test_a_column_called_label_may_say_which_won_or_stand_beside_features(read):
    assert said(read("item,left,right,label\np,x,y,right")) == ["p y beats x"]
    assert said(read("item,x1,x2,label,answer\np,0.5,2,sky,no")) == ["p sky no"]


def test_columns_under_other_names(read):
    text = "plot,plant,seen,who\np,fern,no,r1"
    columns = {"item": "plot", "label": "plant", "answer": "seen", "annotator": "who"}
    assert said(read(text, columns=columns)) == ["p fern no r1"]
    columns = {"left": "this", "right": "that", "winner": "best"}
    assert said(read("item,this,that,best\np,x,y,that", columns=columns)) == ["p y beats x"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN + "8,sky,maybe,p1", {}, "line 6, column 'answer': 'maybe' is not yes/no"),
        (CLEAN + "8,sky,0.7,p1", {}, "line 6, column 'answer': '0.7'"),
        (CLEAN + "8,sky,0\n8,sun,-1", {}, "both 0 and -1"),
        (CLEAN + ",sky,no,p1", {}, "line 6, column 'item' is empty"),
        (CLEAN + "8,,no,p1", {}, "line 6, column 'label' is empty"),
        (CLEAN + "Exported on Monday", {}, "line 6: 1 cells"),
        (CLEAN, {"items": [7]}, "line 2: item '007' is not in items="),
        (CLEAN, {"label_names": ["sky", "NA"]}, "line 3: 'été' is not in label_names"),
        (CLEAN, {"columns": {"items": "x"}}, "columns maps any of item, label"),
        (CLEAN.replace("item", "plot"), {}, "no column of items"),
        ("item,label\n5,sky", {"items": 5}, "item '5' is not in items="),
        ("item,label,seen\na,sky,no", {}, "does 'seen' say whether each label fits"),
        ("item,sky,sun\na,1,0", {}, "Feedback.from_tags"),
        ("item,left,right\na,sky,sun", {}, "a column that says which won"),
        ("item,left,right,label\na,sky,sun,1", {}, "a column that says which won"),
        ("item,label,answer,other\na,sky,beats,", {}, "no second label"),
    ],
)
def test_a_fault_is_named(read, text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **options)


def test_a_fault_in_a_frame_names_its_row():
    frame = pd.DataFrame({"item": [0], "label": ["sky"], "answer": ["maybe"]}, index=[31])
    with pytest.raises(ValueError, match="the data frame, row 31, column 'answer'"):
        pc.read_feedback(frame)
    with pytest.raises(TypeError, match=r"Feedback\.from_tags"):
        pc.read_feedback(np.eye(2))


@pytest.mark.parametrize("word", ["not sure", "N/A", "ignore"])
def test_an_answer_that_is_not_sure_is_left_out(read, word):
    with pytest.warns(UserWarning, match="1 answer.* left out"):
        assert said(read(f"item,label,answer\na,sky,reject\na,sun,{word}")) == ["a sky no"]


@pytest.mark.parametrize(
    ("text", "message", "remedy"),
    [
        ("item,label,score\na,sky,0.2\nb,sky,1", "does 'score' say", {"ignore": ["score"]}),
        ("item,label,vu\na,sky,oui\nb,sky,non", "does 'vu' say", {"ignore": ["vu"]}),
        ("item,tags,correct\na,x|y,0\nb,x,1", "does 'correct' say", {"ignore": ["correct"]}),
        ("item,label,answer,skipped\na,x,no,1", "does 'skipped' say", {"ignore": ["skipped"]}),
        ("item,label_1,label_2,y\na,p,q,1\nb,p,q,2", "does 'y' say", {"ignore": ["y"]}),
        ("item,label\na,x\nb,Absent", "look like answers", {"label_names": ["x", "Absent"]}),
        ('item,tags\na,"Owls, hawks"\nb,Foxes', "'hawks' one whole tag", {"tag_separator": ","}),
    ],
)
def test_a_doubt_is_an_error_that_one_argument_settles(read, text, message, remedy):
    with pytest.raises(ValueError, match=message):
        read(text)
    assert len(read(text, **remedy).item)


@pytest.mark.parametrize("name", ["ASSIGNMENT:worker_id", "_annotator_id", "Rater name", "user"])
def test_the_annotator_is_found_under_other_names(read, name):
    assert said(read(CLEAN.replace("annotator", name))) == SAID


@pytest.mark.parametrize(
    "header", ["label,label2,label3", "label_1,label_2,label_3", "Tag 1,Tag 2,Tag 3"]
)
def test_tags_in_several_columns(read, header):
    text = f"item,{header}\na,fox,owl,\nb,owl\nc,,fox,bat"
    tags = ["a fox tag", "a owl tag", "b owl tag", "c fox tag", "c bat tag"]
    assert said(read(text)) == tags
    other = text.replace(header, "first,then,last")
    assert said(read(other, columns={"label": ["first", "then", "last"]})) == tags
    with pytest.raises(ValueError, match="from_tags"):
        read(f"item,{header}\na,0,1,1\nb,1,0,0")


def test_codes_in_a_list_keep_their_digits(read):
    assert read('item,tags\na,"[4.1, 4.10]"\nb,[012.5]').label_names == ["012.5", "4.1", "4.10"]


def test_a_label_that_no_tag_names_was_not_offered(read):
    text = "item,label,answer\na,fox,tag\na,owl,no"
    assert read(text, label_names=["bat", "fox", "owl"]).offered.tolist() == [1]
    assert read("item,label\na,0\nb,2").unoffered.tolist() == [1]
    assert not len(read(CLEAN).unoffered)


@pytest.mark.parametrize("people", [["p1", "p2", "p1"], None])
def test_an_export_that_repeats_an_earlier_one_adds_only_what_is_new(people):
    later = pd.DataFrame({"item": list("abc"), "label": "fox", "answer": ["yes", "no", "yes"]})
    later = later.assign(annotator=people)
    once = said(pc.read_feedback(later))
    assert len(once) == 3
    assert said(pc.read_feedback([later[:2], later, later[::-1]])) == once
    assert said(pc.read_feedback(later[:2]) + pc.read_feedback(later)) == once
    assert len(pc.read_feedback(pd.concat([later, later])).item) == (3 if people else 6)


def test_workbooks_parquet_and_open_files(tmp_path):
    frame = pd.read_csv(io.StringIO(CLEAN), dtype=str, keep_default_na=False)
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_excel(tmp_path / "a.xlsx", index=False, startrow=2)
    with (tmp_path / "a.xlsx").open("rb") as file:
        files = [tmp_path / "a.parquet", tmp_path / "a.xlsx", file]
        for source in [*files, io.StringIO(CLEAN), io.BytesIO(CLEAN.encode("utf-16"))]:
            assert said(pc.read_feedback(source)) == SAID
    with pd.ExcelWriter(tmp_path / "two.xlsx") as book:
        frame.to_excel(book, sheet_name="May")
        frame.to_excel(book, sheet_name="June")
    with pytest.raises(ValueError, match=r"two\.xlsx.* 2 filled sheets"):
        pc.read_feedback(tmp_path / "two.xlsx")


def test_a_hugging_face_data_set_gives_its_classes_names():
    import datasets

    classes = datasets.ClassLabel(names=["none", "fox, red", "owl"])
    single = datasets.Dataset.from_dict({"text": list("abc"), "label": [1, -1, 0]})
    feedback = pc.read_feedback(single.cast_column("label", classes))
    assert said(feedback) == ["a fox, red tag", "c none tag"] and feedback.skipped.tolist() == [1]
    many = datasets.Dataset.from_dict({"text": list("abc"), "labels": [[2, 1], [], [2]]})
    feedback = pc.read_feedback(many.cast_column("labels", datasets.Sequence(classes)))
    assert said(feedback) == ["a owl tag", "a fox, red tag", "c owl tag"]
    assert len(feedback) == 3 and not len(feedback.skipped)


def test_memory_is_a_few_times_the_file(tmp_path):
    rows = (
        f"ticket-{i // 5:06},label {i % 37},{'no' if i % 3 else 'yes'},p{i % 4}"
        for i in range(50_000)
    )
    (tmp_path / "a.csv").write_text("\n".join(["item,label,answer,annotator", *rows]))
    tracemalloc.start()
    assert len(pc.read_feedback(tmp_path / "a.csv").item) == 50_000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 7 * (tmp_path / "a.csv").stat().st_size


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("Status", "0", "0"),
        ("Verified", "True", "True"),
        ("Keywords", "a|b", "a|b"),
        ("option_a,option_b", "p,q", "p,q"),
    ],
)
def test_once_the_answers_are_named_no_vague_heading_has_a_role(read, header, first, second):
    text = f"item,seen,fits,{header}\na,fox|owl,no,{first}\nb,owl,yes,{second}"
    tags = read(text, columns={"label": "seen"}, ignore=["fits"])
    assert said(tags) == ["a fox tag", "a owl tag", "b owl tag"]
    checks = read(text.replace("|owl", ""), columns={"label": "seen", "answer": "fits"})
    assert said(checks) == ["a fox no", "b owl yes"]


def test_a_category_beside_every_comparison_is_no_tag(read):
    assert said(read("item,category,winner,loser\np,pets,x,y")) == ["p x beats y"]
    assert said(read("item,category,winner,loser\np,pets\np,,x,y"))[0] == "p pets tag"


def test_a_name_may_hold_the_separator(read):
    text = 'item,tags\na,"Birds (owls, hawks), Foxes"\nb,Foxes'
    assert read(text).label_names == ["Birds (owls, hawks)", "Foxes"]
    text = 'item,tags\na,"Foxes, Owls, hawks; kites"\nb,"Owls, hawks; kites"'
    assert read(text, label_names=["Owls, hawks; kites", "Foxes"]).label.tolist() == [1, 0, 0]


def test_several_files_are_read_each_as_it_was_saved(tmp_path):
    (tmp_path / "1.csv").write_text("item;label;answer\n007;été;no", encoding="cp1252")
    (tmp_path / "2.csv").write_text("Answer,Label,Item\nyes,fog,NA", encoding="utf-16")
    more = pd.DataFrame({"item": ["007"], "winner": "fog", "loser": "été"})
    feedback = pc.read_feedback([*sorted(tmp_path.glob("*.csv")), more])
    assert said(feedback) == ["007 été no", "NA fog yes", "007 fog beats été"]


@pytest.mark.parametrize(
    "wording",
    [
        "Start Date,File,Pick all\n",
        "When,File,Which do you see?\n",
        'When,File,Pick\n"{""ImportId"":""a""}",x,y\n',
    ],
)
def test_a_survey_s_further_header_rows_are_named(read, wording):
    with pytest.raises(ValueError, match=r"line 2: .* second header row.*skiprows"):
        read(f"StartDate,Q1,Q2\n{wording}1,a.jpg,fox", columns={"item": "Q1", "label": "Q2"})


def test_the_advice_on_an_odd_answer_keeps_every_no(read):
    with pytest.raises(ValueError, match="Write yes or no") as error:
        read("item,label,answer\na,fox,reject\nb,fox,later")
    assert "ignore=" not in str(error.value)


NAMES = ["tie", "same", "left", "yes", "NA", "a, b|c", 'it\'s "x"', "007", "=1+1", "beats", "[x]"]
NAMES += ["'=x", "1.10", "'07", "x\r=1"]


@settings(max_examples=40)
@given(st.integers(0, 10_000), st.permutations(NAMES), st.booleans(), st.booleans())
def test_to_frame_comes_back(tmp_path_factory, seed, names, has_names, has_ids):
    rng = np.random.default_rng(seed)
    names = names[:4] if has_names else None
    answers = rng.choice([0, 1, np.nan], (5, 4))
    answers[[0, 4], [0, 3]] = 1
    answers[1] = 0
    pairs = rng.permuted(np.tile(np.arange(4), (5, 2, 1)), axis=2)[..., :2]
    people = rng.choice(["p1", "007"], (5, 2))
    feedback = (
        pc.Feedback.from_tags(rng.random((5, 4)) < 0.3, names)
        + pc.Feedback.from_answers(answers, label_names=names)
        + pc.Feedback.from_comparisons(pairs, rng.random((5, 2)) < 0.3, people, names)
    )
    if has_ids:
        feedback = feedback.with_items(["NA", "7", "007", "x\r=1+1", "'=a"])
    path = tmp_path_factory.getbasetemp() / "saved.csv"
    feedback.to_frame().to_csv(path, index=bool(seed % 2))
    for source in (feedback.to_frame(), path):
        again = pc.read_feedback(source)
        assert said(again) == said(feedback) and again.shape == feedback.shape
        again = pc.read_feedback(source, feedback.items, feedback.label_names)
        assert (again.items, again.label_names) == (feedback.items, feedback.label_names)
        for column in ("item", "kind", "label", "other"):
            assert getattr(again, column).tolist() == getattr(feedback, column).tolist()


def test_feedback_with_no_answer_comes_back(read):
    frame = pc.Feedback.from_answers(np.full((2, 2), np.nan)).to_frame()
    assert read(frame.to_csv(index=False), items=2, label_names=["a", "b"]).shape == (2, 2)
    assert said(pc.read_feedback(frame)) == []
