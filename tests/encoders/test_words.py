import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer

from pro_companion.encoders import words
from pro_companion.encoders.maps import standardise
from pro_companion.encoders.words import Words


def sentences(n, vocabulary=60):
    rng = np.random.default_rng(0)
    known = ["".join(rng.choice(list("abcdefgh"), rng.integers(1, 8))) for _ in range(vocabulary)]
    return [" ".join(rng.choice(known, 6)) for _ in range(n)]


def test_few_texts_keep_the_cosines_of_scikit_learns_tf_idf(monkeypatch):
    texts, new = sentences(12), sentences(20)[12:]
    plain = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True, min_df=3)
    plain.fit(texts)
    monkeypatch.setattr(words, "BLOCK", 5)
    cosines = (plain.transform(texts + new) @ plain.transform(texts).T).toarray()
    encoder = Words.fit(texts)
    np.testing.assert_allclose(encoder(texts + new) @ encoder(texts).T, cosines, atol=1e-3)


def test_standardising_the_columns_keeps_the_spectrum():
    texts = sentences(300)
    X = Words.fit(texts)(texts)
    shares = [
        np.linalg.eigvalsh(np.cov(Z.T))[-50:] / Z.var(0).sum() for Z in (X, standardise(X)(X))
    ]
    np.testing.assert_allclose(*shares, rtol=0.1)


def test_the_order_of_the_texts_and_their_copies_change_nothing():
    texts = sentences(30)
    np.testing.assert_array_equal(Words.fit(texts)(texts), Words.fit(2 * texts[::-1])(texts))


def test_a_rare_name_is_found_though_most_ngrams_and_directions_are_cut(monkeypatch):
    for name, value in {"SAMPLE": 200, "NGRAMS": 300, "WIDTH": 24}.items():
        monkeypatch.setattr(words, name, value)
    encoder = Words.fit(sentences(600, 400), ["zoology", "turnips"])
    assert encoder.directions.shape == (300, 24)
    X = encoder(["a zoologist bead", "a turnip bead", "a bad bead"])
    cosines = X @ encoder(["zoology", "turnips"]).T
    assert cosines[0, 0] > 0.3 and cosines[1, 1] > 0.3 and abs(cosines[2]).max() < 0.1


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("café", "(CAFE\u0301)"),
        ("Straße", "STRASSE!"),
        ("退款", "我要申请退款吗"),
        ("खेल", "यह खेल है"),
    ],
)
def test_a_name_is_found_in_any_script_case_and_normal_form(name, text):
    encoder = Words.fit([text, "wxyz"], [name])
    near, far = encoder([text, "wxyz"]) @ encoder([name])[0]
    assert abs(far) < 1e-3 < 0.01 < near


@given(st.lists(st.text(min_size=1).filter(str.strip), min_size=1, max_size=3))
def test_any_text_has_features_of_length_at_most_1(texts):
    lengths = np.linalg.norm(Words.fit(texts[:1], texts[:1])(texts), axis=1)
    assert lengths[0] == pytest.approx(1, abs=0.01) and (lengths < 1.01).all()


def test_what_one_text_alone_holds_is_not_kept():
    texts = sentences(30)
    plain, secret = (Words.fit([*texts, last]) for last in ("abc", "abc 4929-1107"))
    assert set(secret.ngrams) == set(plain.ngrams) and not secret(["4929-1107"]).any()
