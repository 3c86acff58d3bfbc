"""Which rows `filter` keeps, and what it says about them."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from scipy.stats import chi2_contingency
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB

import textclf_spark
from tests.rewriting.corpora import train_good_or_bad
from tests.samples import plain, rows, tagged, topical
from textclf_spark import InputError, cli


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return train_good_or_bad(tmp_path_factory.mktemp("model"))


def kept(result, column="id"):
    return pq.read_table(Path(result.path, "kept"))[column].to_pylist()


def test_the_top_share_is_that_of_scikit_learns_naive_bayes(corpus, out):
    train, new = topical(), topical(200, seed=1)
    model = textclf_spark.train(corpus(**train), out(), plain()).path
    result = textclf_spark.filter(
        corpus(**new), model, out(), label="c1", top=0.15, score_column="margin"
    )
    words = CountVectorizer().fit(train["text"])
    peer = MultinomialNB().fit(words.transform(train["text"]), train["label"])
    p = peer.predict_proba(words.transform(new["text"]))
    log_odds = np.log(p[:, 1] / (p[:, 0] + p[:, 2]))
    best = np.sort(np.argsort(-log_odds)[:30])
    assert kept(result) == [new["id"][row] for row in best]
    assert kept(result, "margin") == pytest.approx(log_odds[best])
    assert not Path(result.path, "dropped").exists()


@pytest.mark.parametrize("data", [topical(), tagged()], ids=["single-label", "multi-label"])
def test_a_minimum_probability_is_that_of_predict_proba(corpus, out, data):
    trained = textclf_spark.train(source := corpus(**data), out(), plain())
    p = trained.model().predict_proba(data["text"])[:, 2]
    result = textclf_spark.filter(source, trained.path, out(), label="c2", min_probability=0.3)
    assert kept(result) == [name for name, value in zip(data["id"], p, strict=True) if value >= 0.3]
    assert 0 < len(kept(result)) < len(p)
    assert result.table("scores")["probability"].to_pylist() == pytest.approx(p)
    assert result.manifest["warnings"] == []


def test_margins_rank_documents_whose_probabilities_are_all_1(model, corpus, out):
    source = corpus(id=[50, 70, 60], text=["good " * n for n in (50, 70, 60)])
    result = textclf_spark.filter(source, model, out(), label="hq", top=0.34)
    assert result.table("scores")["probability"].to_pylist() == [1, 1, 1]
    assert kept(result) == [70]
    assert result.manifest["filter"]["lowest_kept"] == pytest.approx(70 * math.log(9))


@pytest.mark.parametrize(("top", "count"), [(0, 0), (0.04, 0), (0.35, 4), (0.5, 5), (1, 10)])
def test_the_share_is_exact_among_identical_rows(model, corpus, out, top, count):
    source = corpus(text=[None, *["good"] * 10, None])
    result = textclf_spark.filter(source, model, out(), label="hq", top=top)
    assert kept(result, "text") == ["good"] * count
    assert (result.manifest["documents"], result.manifest["skipped"]) == (10, {"no_text": 2})
    assert f"Kept {count} of 10 documents" in str(result)
    assert not any("could not be drawn" in text for text in result.manifest["warnings"])


def test_ties_are_broken_by_content_and_not_by_order(model, corpus, out):
    texts = [f"good w{number}" for number in range(100)]
    sources = [corpus(text=texts), [corpus(text=texts[:60:-1]), corpus(text=texts[60::-1])]]
    first, second = (
        set(kept(textclf_spark.filter(source, model, out(), label="hq", top=0.3), "text"))
        for source in sources
    )
    assert first == second != set(texts[:30])


def test_the_tables_and_the_report_show_what_is_selected(model, corpus, out):
    texts = [f"{'good ' * n}<b>shop</b>" for n in range(1, 21)]
    texts += [f"{'bad ' * n}{'shop' * (n < 4)}" for n in range(1, 31)]
    source = corpus(id=range(50), text=texts)
    result = textclf_spark.filter(source, model, out(), label="hq", top=0.4)
    groups = "highest", "just_kept", "just_dropped", "lowest"
    examples = [[int(row["id"]) for row in rows(result, "examples", group=g)] for g in groups]
    assert examples == [[19, 18, 17, 16, 15], [4, 3, 2, 1, 0], [*range(20, 25)], [*range(45, 50)]]
    (shop,) = rows(result, "separating_terms", term="shop")
    assert (shop["side"], shop["kept_share"], shop["dropped_share"]) == ("kept", 1, 0.1)
    assert shop["chi2"] == pytest.approx(chi2_contingency([[20, 0], [3, 27]], False)[0])
    bins = result.pandas("score_distribution")
    margins = result.pandas("scores")["margin"]
    counts, _ = np.histogram(margins, [*bins["low"], bins["high"].iloc[-1]])
    assert (bins["kept"] + bins["dropped"]).tolist() == counts.tolist()
    assert (bins["kept"].sum(), (bins["kept"] * bins["dropped"]).sum()) == (20, 0)
    page = Path(result.path, "report.html").read_text()
    assert "Kept 20 of 50 documents" in page
    assert "good &lt;b&gt;shop" in page

    private = {"audit": {"examples": False}}
    result = textclf_spark.filter(source, model, out(), private, label="hq", top=0.4)
    assert set(result.table("examples")["text"].to_pylist()) == {None}
    assert "good good" not in Path(result.path, "report.html").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "HQ", "top": 0.1}, 'no class "HQ".*"hq", "lq"'),
        ({"label": "hq"}, "Give one of"),
        ({"label": "hq", "top": 0.1, "min_probability": 0.5}, "Give one of"),
        ({"label": "hq", "top": 10}, "0.1 is 10%"),
        ({"label": "hq", "min_probability": math.nan}, "from 0 to 1"),
        ({"label": "hq", "top": 0.1, "score_column": 'a"b'}, "letters, digits"),
    ],
)
def test_a_bad_request_is_refused(model, corpus, out, options, message):
    with pytest.raises(InputError, match=message):
        textclf_spark.filter(corpus(text=["good"]), model, out(), **options)


def test_the_command_line_replaces_an_earlier_run(model, tmp_path, capsys):
    (source := tmp_path / "a.csv").write_text("text\nbad\ngood\n")
    words = ["filter", str(source), "--model", model, "--label", "hq", "--out", f"{tmp_path}/out"]
    cli.main([*words, "--min-probability", "0.5", "--dropped"])
    assert (tmp_path / "out/dropped/a.csv").read_text() == "text\nbad\n"
    cli.main([*words, "--top", "0.5", "--score-column", "s", "--overwrite"])
    assert (tmp_path / "out/kept/a.csv").read_text() == f"text,s\ngood,{math.log(9):.9f}\n"
    assert not (tmp_path / "out/dropped").exists()
    assert "Kept 1 of 2 documents (50.0%)." in capsys.readouterr().out


def test_a_table_in_memory_is_written_as_parquet(model, out):
    frame = pd.DataFrame({"text": ["bad", "good"], "n": [1, 2]})
    config = {"input": {"keep": "n"}}  # As for predict. Every column is kept anyway.
    result = textclf_spark.filter(frame, model, out(), config, label="hq", top=0.5)
    assert pq.read_table(Path(result.path, "kept")).to_pylist() == [{"text": "good", "n": 2}]


def test_importing_everything_leaves_pythons_filter_alone():
    exec("from textclf_spark import *", names := {})
    assert "clean" in names
    assert "filter" not in names


def test_output_settings_draw_a_warning_since_the_format_is_the_inputs(model, corpus, out):
    config = {"output": {"format": "csv"}}
    result = textclf_spark.filter(corpus(text=["a"]), model, out(), config, label="hq", top=1)
    assert "[output] is for predict" in result.manifest["warnings"][0]
