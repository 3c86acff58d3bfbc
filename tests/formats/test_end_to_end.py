"""What the commands make of the input, from files to results."""

import pytest

import textclf_spark
from textclf_spark import InputError


@pytest.fixture
def source(write):
    rows = (f"{n},{n} {'good fun,pos' if n % 2 else 'dull bad,neg'}\n" for n in range(20))
    return write("reviews.csv", "id,text,label\n" + "".join(rows))


@pytest.fixture
def model(source, out):
    return textclf_spark.train(source, out(), {"model": {"alpha": 1}}).path


def test_skipped_rows_are_counted_by_reason(source, write, out):
    more = write("more.jsonl", '{"text": "a"}\n{"text": "b", "label": " "}\n{"label": "pos"}\n{\n')
    with pytest.raises(InputError, match=r"more.jsonl, line 4, is not valid JSON"):
        textclf_spark.run([source, more], out())
    result = textclf_spark.run([source, more], out(), {"input": {"on_error": "skip"}})
    assert result.manifest["documents"] == 20
    assert result.manifest["skipped"] == {"no_label": 2, "no_text": 1, "malformed": 1}
    for message in ("2 skipped (no_label)", "1 skipped (no_text)", "1 skipped (malformed)"):
        assert message in " ".join(str(result).split())


def test_predict_gives_one_row_for_each_row_with_the_passthrough_columns(model, corpus, out):
    texts, scores = ["good", None, "", "good", "dull"], [1.5, None, 3.0, 4.0, 5.0]
    source = corpus(text=texts, stars=scores, label=[None] * 5)
    result = textclf_spark.predict(source, model, out(), {"input": {"keep": ["stars", "text"]}})
    rows = result.table("predictions").to_pydict()
    assert (rows["text"], rows["stars"], rows["known_terms"]) == (texts, scores, [1, 0, 0, 1, 1])
    assert [rows["predicted"][at] for at in (0, 3, 4)] == ["pos", "pos", "neg"]


def test_a_malformed_record_keeps_its_place_in_predictions(model, write, out):
    source = write("new.csv", "id,text\n1,good\n2,too,many\n3,dull\n")
    result = textclf_spark.predict(source, model, out(), {"input": {"on_error": "skip"}})
    assert result.table("predictions")["predicted"].to_pylist() == ["pos", None, "neg"]
    assert result.manifest["skipped"] == {"malformed": 1}


@pytest.mark.parametrize("content", ["", "text,label\n", "text,label\n,\n", "text,label\na,\n"])
def test_empty_input_is_an_error(write, out, content):
    with pytest.raises(InputError, match=r"no rows|no usable row"):
        textclf_spark.run(write("empty.csv", content), out())


def test_labels_that_differ_in_case_stop_the_run_unless_meant(source, write, out):
    more = write("more.csv", "text,label\nfine,Pos\n")
    with pytest.raises(InputError, match=r'"Pos" and "pos".*input\.exact_labels'):
        textclf_spark.audit([source, more], out())
    result = textclf_spark.audit([source, more], out(), {"input": {"exact_labels": True}})
    assert result.manifest["classes"] == 3


@pytest.mark.parametrize(
    ("limit", "too_low", "enough", "config"),
    [
        ("document_mb", 10e-6, 12e-6, {}),
        ("classes", 1, 2, {}),
        ("candidates", 15, 16, {}),
        ("max_n", 8, 9, {"features": {"max_n": 9}}),
        ("vocabulary_mb", 1e-4, 1, {}),
    ],
)
def test_each_limit_is_refused_by_name_and_can_be_raised(
    source, out, limit, too_low, enough, config
):
    with pytest.raises(InputError, match=rf"limits\.{limit}"):
        textclf_spark.evaluate(source, folder := out(), config | {"limits": {limit: too_low}})
    result = textclf_spark.evaluate(source, folder, config | {"limits": {limit: enough}})
    assert result.manifest["documents"] == 20


def test_a_class_for_every_row_suggests_the_wrong_column(corpus, out):
    source = corpus(text=["a"] * 10_001, label=list(range(10_001)))
    with pytest.raises(InputError, match=r"over 10,000 distinct.*wrong column"):
        textclf_spark.run(source, out())


def test_a_model_of_several_columns_takes_records(corpus, out):
    columns = {"text": [f"n{n}" for n in range(10)], "shop": [1, 2] * 5, "label": ["a", "b"] * 5}
    trained = textclf_spark.run(corpus(**columns), out(), {"features": {"categorical": "shop"}})
    records = [{"text": "", "shop": 2.0}, {"text": None, "shop": "1"}]
    assert trained.model().predict(records) == ["b", "a"]
    with pytest.raises(InputError, match='lacks "shop"'):
        trained.model().predict([{"text": "a"}])
    with pytest.raises(InputError, match=r'no column "shop" \(a feature of the model\)'):
        textclf_spark.predict(corpus(text=["a"]), trained.path, out())


@pytest.mark.slow
@pytest.mark.parametrize(("name", "min_accuracy"), [("zh_hotel", 0.86), ("udhr_langid", 0.98)])
def test_default_settings_are_accurate_in_other_scripts(corpora, out, name, min_accuracy):
    rows = textclf_spark.evaluate(corpora / f"{name}.parquet", out()).pandas("predictions")
    assert (rows["predicted"] == rows["label"]).mean() >= min_accuracy


def test_an_audit_of_empty_texts_says_that_it_found_nothing(corpus, out):
    result = textclf_spark.audit(corpus(text=[""] * 4, label=list("abab")), out())
    assert "Check input.text" in result.manifest["warnings"][0]
