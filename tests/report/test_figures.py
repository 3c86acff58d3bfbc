"""The page's figures against a count of the run's own predictions, or of the corpus."""

import random
from collections import Counter

import pytest
from scipy.stats import chi2_contingency

import textclf_spark

CONFIG = {"model": {"kind": "multinomial", "alpha": 1}, "select": {"k": "all"}}


def overlapping_classes(classes, size=900):
    """Return texts and labels. A class shares some of its words with the next one."""
    rng = random.Random(0)
    labels = [rng.randrange(classes) for _ in range(size)]
    texts = [" ".join(f"w{4 * c + rng.randrange(14)}" for _ in range(4)) for c in labels]
    return {"text": texts, "label": [f"c{label}" for label in labels]}


@pytest.fixture(scope="module")
def targeted(tmp_path_factory):
    """A run that was asked for a precision, which it reaches by rejecting documents."""
    folder, rows = tmp_path_factory.mktemp("targeted"), overlapping_classes(4)
    lines = map(",".join, zip(rows["text"], rows["label"], strict=True))
    (folder / "corpus.csv").write_text("\n".join(["text,label", *lines]))
    config = CONFIG | {"decision": {"target_precision": 0.8}}
    textclf_spark.run(folder / "corpus.csv", folder / "out", config)
    return folder / "out"


def test_the_first_screen_names_the_target_in_plain_words(targeted, page):
    drawn = page(targeted)
    opening = drawn.text.partition("Next steps")[0]
    assert "at least 80% of the answers will be right" in opening
    assert "the target of 80%" in opening
    assert "Answering every document, it would get" in opening
    assert "unanswered counts as wrong" in opening
    assert not any(name in opening for name in ("macro_f1", "micro_precision", "baseline"))
    assert "target_precision" not in " ".join(drawn.cards["coverage"])
    answers = textclf_spark.Result(targeted).pandas("predictions")
    (mark,) = (line for line in drawn.charts["coverage"]["series"] if line["style"] == "mark")
    assert mark["x"] == pytest.approx([answers.predicted.notna().mean()], abs=0.005)


def test_pairs_are_counted_both_ways(targeted, page):
    answers = textclf_spark.Result(targeted).pandas("predictions")
    answered = answers[answers.predicted.notna() & (answers.label != answers.predicted)]
    pairs = Counter(map(frozenset, zip(answered.label, answered.predicted, strict=True)))
    texts = page(targeted).cards["pairs"]
    starts = [i for i, text in enumerate(texts) if text.startswith("A: c")]
    listed = {frozenset([texts[i][3:], texts[i + 1][3:]]): int(texts[i + 2]) for i in starts}
    assert listed == pairs
    assert list(listed.values()) == sorted(listed.values(), reverse=True)
    assert f"Left out: {answers.predicted.isna().sum():,} documents" in texts[-1]


def test_each_threshold_has_the_measures_of_the_predictions(corpus, out, page):
    folder = out()
    result = textclf_spark.run(corpus(**overlapping_classes(2)), folder, CONFIG)
    answers = result.pandas("predictions")
    everything, *by_class = page(folder).charts["thresholds"]["curves"]
    assert [curve["name"] for curve in by_class] == ["c0", "c1"]
    for curve in everything, *by_class:
        if curve is everything:
            p, right = answers.probability, answers.predicted == answers.label
            relevant = len(answers)
        else:
            p = answers.probability.where(
                answers.predicted == curve["name"], 1 - answers.probability
            )
            right = answers.label == curve["name"]
            relevant = right.sum()
        assert len(curve["points"]) > 50
        for threshold, *measures in curve["points"]:
            taken = p >= threshold
            hits = (taken & right).sum()
            assert measures == pytest.approx(
                [hits / taken.sum(), hits / relevant, taken.mean()], abs=0.005
            )


@pytest.mark.slow
def test_every_class_has_thresholds_though_the_test_split_lacks_some(corpus, out, page):
    folder, rows = out(), overlapping_classes(90, 1800)
    rows["part"] = [
        "test" if i % 5 == 0 and c != "c7" else "train" for i, c in enumerate(rows["label"])
    ]
    textclf_spark.evaluate(corpus(**rows), folder, CONFIG | {"input": {"split": "part"}})
    drawn = page(folder)
    splits = {curve["name"]: curve["split"] for curve in drawn.charts["thresholds"]["curves"]}
    assert set(splits) == {"All classes", *rows["label"]} <= set(drawn.cards["thresholds"])
    tested = {c for c, part in zip(rows["label"], rows["part"], strict=True) if part == "test"}
    assert {name for name in splits if splits[name] == "test"} == {"All classes", *tested}


def test_the_look_up_has_every_class_that_a_term_points_to(corpus, out, page):
    """Each class has 60 stronger terms, so the shared one is among the top terms of neither."""
    labels = [label for label in "abcdef" for _ in range(40)]
    texts = [
        " ".join(
            [
                *(f"{label}{n}" for n in range(60)),
                *["shared"] * (label in "ab" and i % 40 < 30 + (label == "b")),
            ]
        )
        for i, label in enumerate(labels)
    ]
    folder = out()
    textclf_spark.audit(corpus(text=texts, label=labels), folder, {"features": {"max_n": 1}})
    chart = page(folder).charts["top-terms"]
    assert not any(term[0] == "shared" for entry in chart["classes"] for term in entry["terms"])
    ((_, df, pointers, *_),) = (entry for entry in chart["index"] if entry[0] == "shared")
    assert df == 61
    assert [(chart["classes"][i]["label"], a) for i, a, _ in pointers] == [("b", 31), ("a", 30)]
    expected = chi2_contingency([[31, 9], [30, 170]], correction=False)[0]
    assert pointers[0][2] == pytest.approx(expected, abs=0.05)


def test_leaks_come_strongest_first_with_their_own_classs_count(corpus, out, page):
    labels = ["a"] * 100 + ["b"] * 100
    texts = [
        f"n{i} " + f"weak x{i} faint " * (i < 90 or i >= 160) + f"sent y{i} via" * (30 < i < 103)
        for i in range(200)
    ]
    folder = out()
    textclf_spark.audit(corpus(text=texts, label=labels), folder)
    drawn = page(folder)
    card = drawn.cards["leaks"]
    sent, faint = (
        next(i for i in range(len(card)) if card[i : i + 2] == [t, "a"]) for t in ("sent", "faint")
    )
    assert card[sent + 2 : sent + 4] == ["69", "3"]
    assert card[faint + 2 : faint + 4] == ["90", "40"]
    assert sent < faint
    assert card[sent + 4].startswith(
        'Looks like boilerplate, since it shares its documents with "via"'
    )
    assert ("a", {"href": "#leaks"}) in drawn.tags


def test_predict_says_how_many_are_unanswered_and_how_sure_the_rest_are(
    targeted, corpus, out, page
):
    folder, source = out(), corpus(text=overlapping_classes(4)["text"])
    answers = textclf_spark.predict(source, targeted, folder).pandas("predictions")
    answered = answers[answers.predicted.notna()]
    assert f"no answer for {900 - len(answered)} of them" in page(folder).text
    assert f"expects {answered.probability.mean():.1%} of its answers" in page(folder).text
