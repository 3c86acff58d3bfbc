import json
import shutil
import subprocess
import sys
from collections import Counter

import pyarrow as pa
import pytest

import textclf_spark
from textclf_spark.commands.report import report
from textclf_spark.commands.result import Result
from textclf_spark.storage.location import Location

QUICK = {"model": {"kind": "multinomial", "alpha": 1}, "select": {"k": "all"}}


@pytest.fixture
def copy(marked, tmp_path):
    return shutil.copytree(marked.folder, tmp_path / "copy")


def replace(folder, name, rows):
    shutil.rmtree(folder / name, ignore_errors=True)
    (Location.of(folder) / name).write_table(pa.table(rows))


def amend(folder, **facts):
    path = folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | facts))


def test_a_run_has_every_card_in_order(marked, page):
    assert [key for key in page(marked.folder).cards if key] == [
        *("classes", "zipf", "top-terms", "rates", "k", "candidates", "confusion", "by-class"),
        *("pairs", "thresholds", "precision-recall", "reliability", "coverage", "learning"),
        *("leaks", "duplicates", "suspects"),
    ]


def test_the_verdict_and_the_matrix_agree_with_the_predictions(marked, page):
    drawn, answers = page(marked.folder), marked.result.pandas("predictions")
    right = answers.label == answers.predicted
    assert f"gets {right.groupby(answers.fold).mean().mean():.1%} of held-out" in drawn.text
    assert "These figures run high" in drawn.text
    pairs, labels = (
        Counter(zip(answers.label, answers.predicted, strict=True)),
        sorted(marked.labels),
    )
    matrix = drawn.charts["confusion"]
    assert matrix["labels"] == [*labels, "(another class)", "(no answer)"]
    assert matrix["counts"] == [[*(pairs[a, b] for b in labels), 0, 0] for a in labels]


def test_the_term_charts_hold_the_counts_of_the_corpus(marked, page):
    charts = page(marked.folder).charts
    docs = [(text.split(), label) for text, label in zip(marked.text, marked.label, strict=True)]
    having = Counter((word, label) for words, label in docs for word in set(words))
    df = Counter(word for words, _ in docs for word in set(words))
    assert len(charts["top-terms"]["classes"]) == len(charts["rates"]["classes"]) == 3
    for entry in charts["top-terms"]["classes"]:
        for term, inside, outside, *_ in entry["terms"]:
            assert (inside, inside + outside) == (having[term, entry["label"]], df[term])
    for entry in charts["rates"]["classes"]:
        for index, inside in zip(entry["terms"], entry["inside"], strict=True):
            term, total = charts["rates"]["terms"][index]
            assert (inside, total) == (having[term, entry["label"]], df[term])
    tf = sorted(Counter(word for words, _ in docs for word in words).values(), reverse=True)
    zipf = charts["zipf"]["series"][0]
    assert zipf["y"] == [tf[int(rank) - 1] for rank in zipf["x"]]
    assert zipf["x"][-1] == len(tf)


def test_each_selector_has_a_line_over_k(marked, page):
    chart, means = page(marked.folder).charts["k"], {}
    for row in marked.result.table("candidates").to_pylist():
        params = json.loads(row["params"])
        means[params["method"], params["k"]] = row["mean"]
    assert chart["x"]["ticks"] == ["5", "all"]
    assert {entry["name"]: entry["y"] for entry in chart["series"]} == {
        method: pytest.approx([means[method, 5], means[method, "all"]], rel=1e-4)
        for method in ("chi2", "df")
    }


def test_markup_in_a_corpus_stays_text(marked, page):
    drawn = page(marked.folder)
    tags = Counter(tag for tag, _ in drawn.tags)
    assert (tags["script"], tags["img"]) == (3, 0)
    assert "<script>window.hit" not in drawn.source
    for text in (*marked.labels, marked.terms[0], marked.sentence):
        assert text in drawn.text


def test_the_page_refers_to_no_other_file(marked, page):
    links = [
        entry[key]
        for _, entry in page(marked.folder).tags
        for key in entry.keys() & {"src", "href"}
    ]
    assert links
    assert all(link.startswith(("#", "data:")) for link in links)


def test_without_examples_the_page_quotes_no_document(marked, page, out):
    folder = out()
    textclf_spark.run(marked.corpus, folder, marked.config | {"audit": {"examples": False}})
    drawn = page(folder)
    assert "a private letter" in page(marked.folder).source
    assert "a private letter" not in drawn.source
    assert "Labelled" in drawn.cards["suspects"]
    assert "Text" not in drawn.cards["suspects"]


@pytest.mark.slow
def test_the_command_redraws_the_same_page_without_pyspark(marked, copy):
    original = (marked.folder / "report.html").read_bytes()
    (copy / "report.html").unlink()
    script = (
        "import sys; from textclf_spark.cli import main; main(['report', sys.argv[1]]); "
        "assert 'pyspark' not in sys.modules"
    )
    done = subprocess.run([sys.executable, "-c", script, copy], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, f"{copy / 'report.html'}\n"), done.stderr
    # Its commands name the folder where it now is.
    assert (copy / "report.html").read_bytes() == original.replace(
        bytes(marked.folder), bytes(copy)
    )


def test_the_command_refuses_what_it_cannot_read(copy, tmp_path):
    with pytest.raises(textclf_spark.InputError, match="no finished run"):
        report(tmp_path)
    before = (copy / "report.html").read_bytes()
    (copy / "curves" / "part-0.parquet").write_text("cut short")
    with pytest.raises(textclf_spark.InputError, match="Cannot draw"):
        report(copy)
    assert (copy / "report.html").read_bytes() == before


def test_a_failure_to_draw_keeps_the_results(marked, out):
    folder = out()
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "textclf_spark.report.drawing", None)
        result = textclf_spark.train(marked.corpus, folder, QUICK)
    assert "report.html could not be drawn" in result.manifest["warnings"][-1]
    assert result.model().predict(["own21"]) == [marked.labels[2]]
    report(folder)
    assert "could not be drawn" not in (folder / "manifest.json").read_text()
    # The late page counts as the run's own.
    textclf_spark.train(marked.corpus, folder, QUICK, overwrite=True)


@pytest.mark.parametrize(
    ("command", "headline", "charts"),
    [
        ("audit", "terms in 362 documents.", {"classes", "zipf", "top-terms", "rates"}),
        ("train", "Trained a model on 362 documents.", {"classes"}),
    ],
)
def test_a_command_shows_the_tables_it_has(command, headline, charts, marked, page, out):
    folder = out()
    getattr(textclf_spark, command)(marked.corpus, folder, QUICK)
    assert headline in page(folder).text
    assert set(page(folder).charts) == charts


def test_predictions_are_counted_by_label(marked, page, corpus, out):
    folder, texts = out(), [marked.terms[2]] * 3 + [marked.terms[0]] * 2
    textclf_spark.predict(corpus(text=texts), marked.folder, folder)
    chart = page(folder).charts["predicted"]
    assert chart["labels"] == [marked.labels[2], marked.labels[0]]
    assert chart["stacks"][0]["values"] == [3, 2]


def test_a_useless_model_and_skipped_rows_are_warned_of(page, corpus, out):
    folder, text = out(), [f"same {i}" for i in range(60)]
    textclf_spark.evaluate(corpus(text=[*text, "x"], label=[*"aab" * 20, None]), folder, QUICK)
    drawn = page(folder)
    opening = drawn.text.partition("Class sizes")[0]
    assert "no better than always answering the commonest class" in opening
    assert "Skipped rows: 1" in opening
    assert "evaluate.learning_curve=true" in drawn.cards["learning"][-1]


def test_rejected_documents_have_a_column(marked, page, out):
    folder = out()
    config = QUICK | {"decision": {"min_probability": 0.999}, "evaluate": {"holdout": 0.3}}
    answers = textclf_spark.evaluate(marked.corpus, folder, config).pandas("predictions")
    rejected = answers[answers.split == "test"].predicted.isna()
    drawn = page(folder)
    assert f"answers {1 - rejected.mean():.1%} of test documents" in drawn.text
    assert "Give no answer that is less than 99.9% probable." in drawn.text
    assert drawn.charts["confusion"]["labels"][-1] == "(no answer)"
    assert sum(row[-1] for row in drawn.charts["confusion"]["counts"]) == rejected.sum()


def test_several_labels_are_judged_one_by_one(page, corpus, out):
    labels = [["a"], ["b"], ["a", "b"], ["a"]] * 20
    text = [f"{' '.join(labels[i - (i % 7 == 0)])} n{i}" for i in range(80)]
    folder = out()
    result = textclf_spark.run(corpus(text=text, label=labels), folder, QUICK)
    answers = result.table("predictions").to_pylist()
    cells = Counter(
        (label, label in row["labels"], label in row["predicted_labels"])
        for row in answers
        for label in "ab"
    )
    assert [stack["values"] for stack in page(folder).charts["confusion"]["stacks"]] == [
        [cells[label, true, given] for label in "ab"]
        for true, given in [(True, True), (True, False), (False, True)]
    ]
    answered = out()
    textclf_spark.predict(corpus(text=["a b", "a"]), folder, answered)
    chart = page(answered).charts["predicted"]
    assert (chart["labels"], chart["stacks"][0]["values"]) == (["a", "b"], [2, 1])


def test_rules_are_summed_over_folds(marked, copy, page):
    winner = marked.result.manifest["winner"]
    rules = {"rule": ["refund"] * 2, "label": ["a"] * 2, "fired": [3, 5], "right": [2, 4]}
    replace(copy, "rules", rules | {"candidate": [winner] * 2, "split": ["cv"] * 2})
    report(copy)
    assert page(copy).cards["rules"][-6:-1] == ["refund", "a", "8", "6", "0.750"]


@pytest.mark.slow
@pytest.mark.parametrize("letter", ["<", "𠮷"])
def test_the_page_is_bounded_whatever_the_tables(letter, marked, copy, page):
    """More classes than any card shows, and every text long and costly to write."""
    labels = [f"{i}{letter * 200}" for i in range(300)]
    label = [label for label in labels for _ in range(50)]
    term, size = [f"{i}{letter * 200}" for i in range(len(label))], len(label)
    a = [1 + i % 47 for i in range(size)]
    cells = {"term": term, "label": label, "a": a, "b": [50 - n for n in a], "chi2": a}
    cells |= {"c": [i % 301 for i in range(size)], "d": [14_950 - i % 301 for i in range(size)]}
    cells["favours"] = [True] * size
    df = [inside + outside for inside, outside in zip(a, cells["c"], strict=True)]
    replace(copy, "classes", {"label": labels, "documents": [50] * 300})
    replace(copy, "terms", {"term": term, "df": df, "tf": df, "chi2": a})
    replace(copy, "contexts", dict.fromkeys(["term", "label", "before", "match", "after"], term))
    replace(copy, "top_terms", cells)
    replace(copy, "term_classes", cells)
    winner = {"candidate": [marked.result.manifest["winner"]] * size, "split": ["cv"] * size}
    replace(copy, "confusion", winner | {"label": label, "predicted": labels * 50, "count": a})
    suspects = {"id": term, "label": label, "predicted": label, "rank": range(size), "text": term}
    replace(copy, "suspects", suspects | {"probability": [1.0] * size})
    amend(copy, training_documents=size, warnings=[letter * 10_000] * 500)
    report(copy)
    assert (copy / "report.html").stat().st_size < 5_000_000
    drawn = page(copy)
    assert "the table top_terms has more" in drawn.cards["top-terms"][-1]
    matrix = drawn.charts["confusion"]
    assert len(matrix["counts"]) == 80
    totals = {sum(a[i : i + 50]) for i in range(0, size, 50)}
    assert {sum(row) for row in matrix["counts"]} <= totals


@pytest.mark.parametrize(
    ("engine", "version", "phrase"),
    [
        ("local", None, "on the local engine"),
        ("spark", "4.0.0", "on Spark"),
        (None, "3.5.0", "on Spark"),
    ],
)
def test_the_summary_and_the_page_name_the_engine(engine, version, phrase, copy, page):
    path = copy / "manifest.json"
    manifest = json.loads(path.read_bytes()) | {"engine": engine, "input": "corpus"}
    manifest["versions"]["spark"] = version
    if engine is None:  # As the first release wrote it.
        del manifest["engine"]
    path.write_text(json.dumps(manifest))
    report(copy)
    assert str(Result(copy)).splitlines()[0].endswith(f" s {phrase}")
    text = page(copy).text
    assert (f"engine {engine}" in text) == (engine is not None)
    if version:
        assert f" spark {version}" in text
    else:
        assert "spark" not in text.lower().replace("textclf_spark", "")


def test_the_summary_imports_neither_plotly_nor_jinja2(marked):
    script = (
        "import sys; from textclf_spark.commands.result import Result; str(Result(sys.argv[1])); "
        "assert not {'plotly', 'jinja2'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script, marked.folder], check=True)


def test_the_summary_and_the_page_both_advise_on_the_edge_of_the_grid(marked, copy, page):
    candidates = marked.result.table("candidates").to_pydict()
    candidates["params"] = [json.dumps({"kind": "svm", "c": c}) for c in (10, 1, 0.1, 0.01)]
    candidates["mean"] = [0.9, 0.8, 0.7, 0.6]
    replace(copy, "candidates", candidates)
    report(copy)
    advice = "largest c tried (10). A larger one may do better: add values to model.c."
    assert advice in str(Result(copy))
    assert advice in page(copy).text
