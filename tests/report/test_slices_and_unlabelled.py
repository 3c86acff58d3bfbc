from pathlib import Path

import textclf_spark
from tests.auditing.test_slices import sliced
from tests.auditing.test_unlabelled import NOTICE, with_boilerplate
from tests.samples import plain, topical

MARKUP = "<script>window.hit=1</script>"


def test_the_summary_and_the_page_name_worse_slices_and_predictive_columns(corpus, out, page):
    data = sliced()
    data["source"] = [MARKUP if value == "scan" else value for value in data["source"]]
    config = plain(evaluate={"slices": ["source", "desk", "month"]})
    result = textclf_spark.evaluate(corpus(**data), out(), config)
    summary, drawn = str(result), page(Path(result.path))
    assert [line.split()[0] for line in summary.splitlines() if line.endswith(" worse")] == [
        f"source={MARKUP}"
    ]
    assert f"Worse beyond chance, of 20 slices: source={MARKUP}," in drawn.text
    assert MARKUP not in drawn.source
    assert {"source=(no value)", "month=12", "worse"} <= set(drawn.cards["slices"])
    for text in (summary, drawn.text):
        assert "The column desk predicts the label by itself" in text
        assert text.count("predicts the label by itself") == 1


def test_slices_that_show_nothing_say_so(corpus, out, page):
    """Both shops have every text, and copies share a fold, so their scores are equal."""
    data = topical(150)
    source = corpus(text=data["text"] * 2, label=data["label"] * 2, shop=["a"] * 150 + ["b"] * 150)
    result = textclf_spark.evaluate(source, out(), plain(evaluate={"slices": "shop"}))
    assert "none of 2 worse" in str(result)
    assert "None of the columns predicts the label" in str(result)
    assert "No slice is worse beyond chance." in page(Path(result.path)).text


def test_an_audit_without_labels(corpus, out, page):
    texts = [*with_boilerplate(), "subject from to date", "subject from to date"]
    result = textclf_spark.audit(corpus(text=texts), out(), {"input": {"labelled": False}})
    summary, drawn = str(result), page(Path(result.path))
    assert result.manifest["warnings"] == []
    cards = ["lengths", "zipf", "commonest-terms", "boilerplate", "duplicates"]
    assert list(filter(None, drawn.cards)) == cards
    assert sum(drawn.charts["lengths"]["stacks"][0]["values"]) == len(texts)
    assert NOTICE in drawn.cards["boilerplate"]
    assert list(drawn.commands) == ["clean"]
    assert "60 documents   3 words   Sent from Acme" in summary
    for text in (summary, drawn.text):
        assert "Boilerplate: 2 passages shared by many documents, the commonest by 16.6%" in text
