import pytest

import textclf_spark
from tests.samples import plain, rows, topical
from textclf_spark import InputError

RULES = r"""
default = "ham"
[[rule]]
name = "colleague"
label = "ham"
where = { domain = ["example.org"] }
[[rule]]
name = "bait"
label = "spam"
words = ["Free", "click here", "café"]
at_least = 2
[[rule]]
name = "price"
label = "spam"
pattern = '\$\d+'
"""
MAIL = [
    ("free, click HERE", "example.org", "ham"),
    ("free, click here", "exampleXorg", "spam"),
    ("FREE cafe\u0301", None, "ham"),
    ("free free freedom", "a.org", "spam"),
    ("only $5", "a.org", "spam"),
    ("here click free", "a.org", "ham"),
]
RULED = ["ham", "spam", "spam", "ham", "spam", "ham"]
RECORDS = [{"text": text, "domain": domain} for text, domain, _ in MAIL]


@pytest.fixture
def run(corpus, out, tmp_path):
    def run(rules=RULES, axis="rules", **model):
        (file := tmp_path / "rules.toml").write_text(rules, "utf-8-sig", newline="\r\n")
        text, domain, label = zip(*MAIL, strict=True)
        model = ({"kind": "rules"} if axis == "rules" else {}) | {axis: str(file)} | model
        settings = plain(model=model, evaluate={"folds": 2})
        result = textclf_spark.run(corpus(text=text, domain=domain, label=label), out(), settings)
        file.unlink()
        return result

    return run


def test_the_first_rule_that_holds_gives_the_label(run):
    model = run().model()
    assert model.predict(RECORDS) == RULED
    assert [model.explain(record).rule for record in RECORDS[4:]] == ["price", "(default)"]


def test_each_rule_says_how_often_it_fired_and_was_right(run):
    assert {row["rule"]: (row["fired"], row["right"]) for row in rows(run(), "rules")} == {
        "colleague": (1, 1),
        "bait": (2, 1),
        "price": (1, 1),
        "(default)": (2, 1),
    }


def test_a_rule_that_never_fires_is_a_warning(run):
    def warned(rules):
        return [text for text in run(rules).manifest["warnings"] if "never fired" in text]

    assert not warned(RULES)
    (warning,) = warned(RULES.replace('["example.org"]', '["example"]'))
    assert 'fired: "colleague".' in warning


def test_marks_inside_a_word_match_as_the_text_has_them(run):
    model = run(RULES.replace('"café"', '"a@b.org", "1,000", "e-mail"')).model()
    assert model.predict(["E-mail a@b.org", "1,000 free", "mail 1"]) == ["spam", "spam", "ham"]


def test_overrides_stand_ahead_of_a_learned_model(run):
    model = run(axis="overrides").model()
    assert model.predict(RECORDS) == ["ham", "spam", "spam", "spam", "spam", "ham"]
    assert model.predict_proba(RECORDS[2:3]).tolist() == [[0, 1]]
    assert [model.explain(record).rule for record in RECORDS[2:4]] == ["bait", None]


def test_a_winner_without_rules_does_not_ask_for_their_columns(corpus, out, tmp_path):
    (file := tmp_path / "rules.toml").write_text(
        'default = "c0"\n[[rule]]\nlabel = "c1"\nwhere = { domain = "org" }'
    )
    settings = plain(model={"kind": ["rules", "multinomial"], "rules": str(file)})
    result = textclf_spark.train(corpus(**topical(), domain=["a.org"] * 300), out(), settings)
    assert result.model().predict([{"text": "w55 w65"}]) == ["c2"]


def test_a_pattern_that_backtracks_elsewhere_ends(run):
    model = run("default = 'ham'\n[[rule]]\nlabel = 'spam'\npattern = '^(a+)+$'").model()
    assert model.predict(["a" * 100_000 + "!", "aaa"]) == ["ham", "spam"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('default = "ham"', "", "needs `default"),
        ("at_least = 2", "at_lest = 2", "Did you mean `at_least`"),
        ("at_least = 2", "at_least = 4", "fewer words than"),
        ('label = "ham"', 'label = "Ham"', "which no training document has"),
        (r"'\$\d+'", "'(?=a)'", "not a pattern that RE2 takes"),
        (r"'\$\d+'", r'"\bwin"', "single quotes"),
        ("domain =", "label =", "holds the labels"),
        ("domain =", "host =", "host"),
        ('"café"', '"!!!"', "Use `pattern`"),
        ('"café"', '"c++"', r'matched without "\+"'),
        ('"café"', '"£100"', 'matched without "£"'),
        ('"café"', '"win*"', r'matched without "\*"'),
        ('"café"', '"free, prize"', "would be one phrase"),
        (r"'\$\d+'", r'"\d+"', "backslash in 'single quotes'"),
        ("at_least = 2", 'sender = "a"', "write where.sender"),
        ('label = "ham"', "", "rule 1 label is missing"),
    ],
)
def test_a_mistake_in_the_file_is_named(run, old, new, message):
    with pytest.raises(InputError, match=message):
        run(RULES.replace(old, new))


def test_vader_gives_its_packages_scores(corpus, out):
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

    texts, labels = ["GREAT film!!", "not good at all", "a film"], ["pos", "neg", "neutral"]
    source = corpus(text=texts, label=labels)
    model = textclf_spark.train(source, out(), plain(model={"kind": "vader"})).model()
    assert model.predict(texts) == labels
    compound = SentimentIntensityAnalyzer().polarity_scores(texts[0])["compound"]
    assert model.predict_table(texts)["score"][0].as_py() == compound


def test_vader_asks_which_class_is_positive(corpus, out):
    with pytest.raises(InputError, match=r"Set model\.negative"):
        textclf_spark.train(
            corpus(text=["a", "a"], label=["1", "0"]), out(), {"model": {"kind": "vader"}}
        )


def test_vader_refuses_one_class_in_two_roles(corpus, out):
    model = {"kind": "vader", "positive": "neg"}
    with pytest.raises(InputError, match="must differ"):
        textclf_spark.train(corpus(text=["a", "a"], label=["pos", "neg"]), out(), {"model": model})
