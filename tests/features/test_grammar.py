from collections import Counter

import pytest

import textclf_spark
from textclf_spark.errors import InputError

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", autouse=True)
def spacy():
    pytest.importorskip("en_core_web_sm", reason="run scripts/ensure_spacy_model.py")
    return pytest.importorskip("spacy")


def test_parts_of_speech_make_ngrams_within_a_document(terms):
    grams = "DET NOUN VERB DET NOUN DET＿NOUN NOUN＿VERB VERB＿DET DET＿NOUN"
    assert terms(["The dog\r\nchased a cat", None, "the"], words=False, pos_n=2)[:2] == [
        Counter(f"pos：{gram}" for gram in grams.split()),
        {},
    ]


def test_entities_give_their_type_and_their_text(terms):
    names = ["PERSON", "PERSON=barack＿obama", "GPE", "GPE=france"]
    actual = terms(["", "Barack Obama flew to France."], words=False, entities=True)
    assert actual == [{}, {f"entity：{name}": 1 for name in names}]


def test_a_long_text_loses_no_word_where_it_is_cut(terms):
    (actual,) = terms(["the dog barked " * 800], words=False, pos_n=1)
    assert sum(actual.values()) == 2_400


def test_an_unusable_spacy_model_is_refused(terms, spacy, tmp_path):
    with pytest.raises(InputError, match="python -m spacy download absent_model"):
        terms(["a"], pos_n=1, spacy_model="absent_model")
    spacy.blank("en").to_disk(tmp_path)
    with pytest.raises(InputError, match=r"no component for features\.entities"):
        terms(["a"], entities=True, spacy_model=str(tmp_path))


def test_a_saved_model_knows_unseen_names_by_their_type(corpus, out):
    people = ["Barack Obama", "Angela Merkel", "John Smith", "Mary Jones", "Bill Clinton"]
    places = ["France", "Germany", "Japan", "Canada", "Brazil"]
    texts = [f"We went to see {name} again." for name in people + places]
    source = corpus(text=texts, label=["person"] * 5 + ["place"] * 5)
    features = {"words": False, "entities": True, "pos_n": 2}
    model = textclf_spark.run(source, out(), {"features": features}).model()
    unseen = ["We went to see Tony Blair again.", "We went to see Italy again."]
    assert model.predict(unseen) == ["person", "place"]
