import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.feature_extraction.text import CountVectorizer

import textclf_spark
from textclf_spark.auditing.duplicates import passes as duplicate_passes
from textclf_spark.auditing.leaks.checks import LeakChecker
from textclf_spark.formats import clean
from textclf_spark.report.findings import findings
from textclf_spark.storage.location import Location

UNIGRAMS = {"features": {"max_n": 1, "min_df": 1}}
ONE_CANDIDATE = {"model": {"kind": "multinomial", "alpha": 1}, "select": {"k": "all"}}
CHECKS_OFF = dict.fromkeys(["leaks", "duplicates", "suspects", "term_strength"], False)


@pytest.fixture
def audit(corpus, out):
    return lambda config=None, **columns: textclf_spark.audit(corpus(**columns), out(), config)


@pytest.fixture
def run(corpus, out):
    return lambda config, **columns: textclf_spark.run(
        corpus(**columns), out(), ONE_CANDIDATE | config
    )


def rows(result, table, *key):
    """Return the rows of a table, indexed by one column or by a tuple of several."""
    records = result.table(table).to_pylist()
    return {row[key[0]] if len(key) == 1 else tuple(row[k] for k in key): row for row in records}


def random_texts(size, words=30, seed=0):
    """Return texts of random words, which have next to nothing in common."""
    drawn = np.random.default_rng(seed).integers(3000, size=(size, words))
    return [" ".join(f"w{word}" for word in row) for row in drawn]


def test_scores_count_absence_and_come_with_their_counts(audit):
    texts = ["please refund"] * 3 + ["please"] * 5 + ["hello"] * 4
    result = audit(UNIGRAMS, text=texts, label=["complaint"] * 6 + ["other"] * 6)
    terms, by_class = rows(result, "terms", "term"), rows(result, "term_classes", "term", "label")
    assert [terms[term]["chi2"] for term in ("please", "refund")] == pytest.approx([6, 4])
    assert [round(terms[term]["ig"], 4) for term in ("please", "refund")] == [0.4591, 0.3113]
    assert (terms["please"]["favoured_label"], terms["hello"]["favoured_label"]) == (
        "complaint",
        "other",
    )
    shown = "a", "b", "c", "d", "chi2", "favours", "low_expected", "folds_selected"
    assert [by_class["please", "complaint"][k] for k in shown] == [6, 0, 2, 4, 6, True, True, None]
    assert [by_class["please", "other"][k] for k in shown] == [2, 4, 6, 0, 6, False, True, None]


def test_repeats_within_a_document_are_no_evidence(audit):
    result = audit(UNIGRAMS, text=["word"] * 4 + ["word word"] * 4, label=["p"] * 4 + ["n"] * 4)
    (row,) = result.table("terms").to_pylist()
    assert (row["df"], row["tf"], row["chi2"], row["favoured_label"]) == (8, 12, 0, None)


def test_top_terms_omit_stop_words_and_keep_words_of_one_class(audit):
    result = audit(UNIGRAMS, text=["the the the good", "the the the bad"], label=["pos", "neg"])
    assert set(rows(result, "top_terms", "label", "term")) == {("pos", "good"), ("neg", "bad")}


def test_dropped_and_too_common_terms_leave_the_tables(audit):
    features = {"min_df": 1, "drop": ["Leak"], "max_df": 0.9}
    result = audit({"features": features}, text=["the leak", "the end"], label=["a", "b"])
    for table in ("terms", "term_classes", "top_terms"):
        assert set(rows(result, table, "term")) == {"end", "the end"}


def test_terms_say_how_many_folds_selected_them(run):
    texts = ["tea jam", "tea jam", "x", "y", "tea", "tea", "x", "y", "tea", "tea", "x", "y"]
    config = UNIGRAMS | {"input": {"fold": "fold"}, "select": {"k": "all"}}
    result = run(config, text=texts, label=list("aabb" * 3), fold=np.arange(12) // 4)
    for table in ("terms", "term_classes", "top_terms"):
        folds = {term: row["folds_selected"] for term, row in rows(result, table, "term").items()}
        assert folds == {"tea": 3, "jam": 2, "x": 3, "y": 3}


def test_boilerplate_is_a_leak_but_a_name_and_a_predictive_word_are_not(audit):
    phrases = [["sent from acme"], ["hong kong"], ["goal"], ["goal"]] * 25 + [[]] * 100
    texts = [
        " ".join([text, *end]) for text, end in zip(random_texts(200, 5), phrases, strict=True)
    ]
    leaks = rows(audit(text=texts, label=["a"] * 100 + ["b"] * 100), "leaks", "term", "reason")
    assert {("sent", "twin"), ("acme", "twin")} <= set(leaks)
    assert not {term for term, _ in leaks} & {"hong", "kong", "hong kong", "goal"}
    assert (leaks["acme", "twin"]["label"], leaks["acme", "twin"]["df"]) == ("a", 25)
    assert "25 of the 25" in leaks["acme", "twin"]["detail"]


@pytest.mark.parametrize(
    ("shared", "is_twin"), [(200, True), (190, True), (189, False), (0, False)]
)
def test_a_sample_rules_out_only_terms_that_are_no_twins(audit, monkeypatch, shared, is_twin):
    # Each word is in 200 documents. Sharing 190 of them is just over the Jaccard limit.
    number = np.random.default_rng(0).permutation(800)
    first = np.where(number < 200, "sent", "")
    second = np.where((200 - shared <= number) & (number < 400 - shared), "acme", "")
    texts = [" ".join(words) for words in zip(first, random_texts(800, 3), second, strict=True)]
    columns = {"text": texts, "label": np.where(number < 400, "a", "b")}
    config = UNIGRAMS | {"audit": CHECKS_OFF | {"leaks": True}}
    expected = audit(config, **columns).table("leaks")
    assert len(expected) == 2 * is_twin

    verdicts, may_have_twins = [], LeakChecker.may_have_twins
    monkeypatch.setattr(clean, "BATCH_ROWS", 20)
    monkeypatch.setattr(
        LeakChecker,
        "may_have_twins",
        lambda *arguments: verdicts.append(may_have_twins(*arguments)) or verdicts[-1],
    )
    assert audit(config, **columns).table("leaks") == expected
    assert verdicts == [shared > 0]


def test_a_word_and_its_character_ngrams_are_no_leak(audit):
    texts = [filler + " zyx" * (i < 50) for i, filler in enumerate(random_texts(100, 5))]
    result = audit({"features": {"char_n": 3}}, text=texts, label=["a"] * 50 + ["b"] * 50)
    assert ("char：zy", "a") in rows(result, "top_terms", "term", "label")
    assert len(result.table("leaks")) == 0


@pytest.mark.slow
@pytest.mark.parametrize("grouped", [False, True])
def test_terms_of_one_period_or_group_are_leaks(audit, grouped):
    day = np.arange(360)
    texts = [
        " ".join([filler, *["always"] * (i % 2), *["june"] * (i % 2 * (150 <= i < 200))])
        + " acme" * (i % 12 == 0)
        for i, filler in enumerate(random_texts(360, 5))
    ]
    when = [str(np.datetime64("2021-01-01") + i) for i in day]
    config = {"input": {"time": "when", "group": "site"}, "features": {"max_n": 1}}
    config["evaluate"] = {"group_near_duplicates": grouped}
    result = audit(config, text=texts, label=day % 2, when=when, site=day % 6)
    leaks = rows(result, "leaks", "term", "reason")
    assert set(leaks) == {("june", "period"), ("acme", "group")}
    assert "of its 25 documents are from 2021-06" in leaks["june", "period"]["detail"]
    detail = '30 of its 30 documents are in the group "0", against 17% of all documents'
    assert leaks["acme", "group"]["detail"] == detail


def test_copies_stay_in_one_fold_and_are_reported(run):
    config = UNIGRAMS | {"evaluate": {"folds": 2, "metric": "accuracy"}}
    result = run(config, text=[f"w{i}" for i in range(8)] * 2, label=["a", "b"] * 8)
    assert result.table("candidates")["mean"].to_pylist() == [0.5]
    totals = result.manifest["findings"]
    assert (totals["duplicated_texts"], totals["copies"], totals["conflicting_texts"]) == (8, 8, 0)
    assert result.table("duplicates")["kind"].to_pylist() == ["exact"] * 16


def test_a_corpus_without_duplicates_has_totals_of_zero(audit):
    result = audit(text=random_texts(10), label=["a", "b"] * 5)
    assert len(result.table("duplicates")) == 0
    assert [result.manifest["findings"][name] for name in ("copies", "near_groups")] == [0, 0]


@pytest.mark.parametrize("nodes_fit_the_driver", [True, False])
def test_each_kind_of_duplicate(audit, monkeypatch, nodes_fit_the_driver):
    if not nodes_fit_the_driver:
        monkeypatch.setattr(duplicate_passes, "_MAX_DRIVER_NODES", 0)
    (long,) = random_texts(1, 60)
    docs = {
        "breaks": ("café\r\nau  lait ", "a", "train"),
        "decomposed": ("cafe\u0301 au lait", "a", "train"),
        "yes": ("so so", "a", "train"),
        "no": ("so so", "b", "train"),
        "seen": ("again", "b", "train"),
        "tested": ("again", "b", "test"),
        "long": (long, "a", "train"),
        "edited": (f"{long.upper()} unsubscribe", "a", "train"),
        "joined": ("soso", "a", "train"),
        "empty": ("", "a", "train"),
        "wordless": ("?", "a", "train"),
    }
    text, label, split = zip(*docs.values(), strict=True)
    result = audit(
        {"input": {"split": "split"}}, id=list(docs), text=text, label=label, split=split
    )
    groups = (
        result.table("duplicates").group_by(["kind", "group", "size"]).aggregate([("id", "list")])
    )
    assert {row["kind"]: (row["size"], sorted(row["id_list"])) for row in groups.to_pylist()} == {
        "exact": (2, ["breaks", "decomposed"]),
        "conflicting": (2, ["no", "yes"]),
        "across_splits": (2, ["seen", "tested"]),
        "near": (2, ["edited", "long"]),
    }
    lines = "\n".join(findings(Location.of(result.path), result.manifest))
    for fact in ("1 test document also in training", "3 texts repeated", "2 documents (18.2%)"):
        assert fact in lines


@pytest.mark.slow
def test_near_duplicates_are_found_among_thousands_of_unrelated_texts(audit):
    texts = random_texts(3000, 40) + [f"one{i}" for i in range(2000)]
    edited = [text.replace(" ", " new ", 1) for text in texts[:200]]
    halves = [
        text[:100] + other
        for text, other in zip(texts[200:400], random_texts(200, seed=1), strict=True)
    ]
    all_texts = texts + edited + halves
    config = {"audit": CHECKS_OFF | {"duplicates": True}, "features": {"max_n": 1}}
    result = audit(
        config, id=range(len(all_texts)), text=all_texts, label=np.arange(len(all_texts)) % 2
    )
    by_id = rows(result, "duplicates", "id")
    assert set(map(int, by_id)) == {*range(200), *range(5000, 5200)}
    assert all(by_id[str(i)]["group"] == by_id[str(5000 + i)]["group"] for i in range(200))


@pytest.mark.parametrize("given", [{}, {"group": "pair"}])
def test_one_setting_keeps_near_duplicates_in_one_fold(run, given):
    texts = [f"{text} version{i}" for text in random_texts(60) for i in range(3)]
    number = np.arange(180)
    columns = {"id": number, "text": texts, "label": number // 3 % 2, "pair": number // 2}

    def folds(grouped):
        config = {
            "input": given,
            "evaluate": {"group_near_duplicates": grouped},
            "audit": CHECKS_OFF,
        }
        by_id = rows(run(config, **columns), "predictions", "id")
        return np.array([by_id[str(i)]["fold"] for i in number])

    assert np.ptp(folds(False).reshape(-1, 3), axis=1).any()
    assert not np.ptp(folds(True).reshape(-1, 6 if given else 3), axis=1).any()


def mislabelled():
    """Return the columns of an easy corpus in which d0, d2 and d3 have the wrong label."""
    topics = ["goal match", "shares profit", "rain wind"] * 40
    texts = [
        f"{topic} {filler}" for topic, filler in zip(topics, random_texts(120, 2), strict=True)
    ]
    labels = ["sport", "money", "weather"] * 40
    labels[0] = labels[3] = labels[2] = "money"
    return {"id": [f"d{i}" for i in range(120)], "text": texts, "label": labels}


def test_wrong_labels_are_suspects_and_explain_the_confused_pairs(run):
    columns = mislabelled()
    result = run({"features": {"max_n": 1}}, **columns)
    suspects = result.table("suspects").to_pylist()
    assert [row["rank"] for row in suspects] == [1, 2, 3]
    assert {(row["id"], row["label"], row["predicted"], row["text"]) for row in suspects} == {
        (f"d{i}", "money", predicted, columns["text"][i])
        for i, predicted in [(0, "sport"), (3, "sport"), (2, "weather")]
    }
    first, second = result.table("confused_pairs").to_pylist()
    assert [first["predicted"], first["count"], second["count"]] == ["sport", 2, 1]
    assert first["label_terms"][:2] == ["profit", "shares"]
    assert first["predicted_terms"][:2] == ["goal", "match"]
    assert set(first["examples"]) == {columns["text"][0], columns["text"][3]}


def test_an_id_that_several_texts_share_is_given_none_of_them(run):
    result = run({}, **mislabelled() | {"id": ["same"] * 120})
    assert result.table("suspects")["text"].to_pylist() == [None] * 3


def test_with_several_labels_a_suspect_lacks_its_likeliest_one(run):
    columns = mislabelled()
    result = run({}, **columns | {"label": pa.array([[label] for label in columns["label"]])})
    assert set(rows(result, "suspects", "id")) == {"d0", "d2", "d3"}
    assert len(result.table("confused_pairs")) == 0


def test_without_examples_no_output_quotes_a_document(run):
    columns = mislabelled()
    columns["text"] = [f"{text} my secret is safe" for text in columns["text"]]
    columns["text"][6] = columns["text"][9]

    def quoting(examples):
        result = run({"audit": {"examples": examples}}, **columns)
        tables = {
            name
            for name in result.tables
            if "secret is safe" in str(result.table(name).to_pydict())
        }
        return tables, "secret is safe" in str(result)

    assert quoting(True)[0] == {"contexts", "duplicates", "suspects", "confused_pairs"}
    assert quoting(False) == (set(), False)


def test_checks_can_be_turned_off_and_evaluate_and_train_skip_them(run, corpus, out):
    checks = {"leaks", "duplicates", "suspects", "confused_pairs", "strength"}
    source = corpus(**mislabelled())
    others = [
        command(source, out(), ONE_CANDIDATE)
        for command in (textclf_spark.evaluate, textclf_spark.train)
    ]
    for result in [run({"audit": CHECKS_OFF}, **mislabelled()), *others]:
        assert not checks & {*result.tables, *result.manifest["seconds"]}


def test_a_corpus_with_no_term_gives_empty_tables(audit):
    result = audit(text=["", "?"], label=["a", "b"])
    assert [len(result.table(name)) for name in ("terms", "top_terms", "leaks", "duplicates")] == [
        0
    ] * 4


@pytest.mark.slow
def test_every_check_runs_on_spark(spark, corpus, out):
    columns = mislabelled() | {"when": range(120), "odd.name": range(120)}
    columns["text"][6] = columns["text"][9]
    select = {
        "method": ["forward", "term_strength"],
        "k": 6,
        "significance": 0.1,
        "correction": "bh",
    }
    config = ONE_CANDIDATE | {"select": select, "features": {"max_n": 1, "drop": ["wind"]}}
    config["input"] = {"group": "when", "keep": ["odd.name"]}
    config["evaluate"] = {"group_near_duplicates": True, "folds": 2}
    result = textclf_spark.run(corpus(**columns), out(), config)
    assert set(rows(result, "suspects", "id")) == {"d0", "d2", "d3"}
    assert set(rows(result, "duplicates", "id")) == {"d6", "d9"}
    assert rows(result, "terms", "term")["goal"]["folds_selected"] == 2


@pytest.mark.slow
class TestRealCorpora:
    def test_leaks_and_copies_of_imdb(self, corpora, out):
        config = {"input": {"split": "split"}}
        totals = textclf_spark.audit(corpora / "imdb.parquet", out(), config).manifest["findings"]
        assert totals["leaks"] <= 2
        assert (totals["test_copies"], totals["copies"]) == (123, 418)

    def test_most_top_header_terms_of_spamassassin_are_leaks(self, corpora, out):
        path = corpora / "spamassassin.parquet"
        result = textclf_spark.audit(path, out(), {"audit": CHECKS_OFF | {"leaks": True}})
        top = result.pandas("term_classes").query("favours").nlargest(200, "chi2")
        heads = [text.partition("\n\n")[0] for text in pq.read_table(path)["text"].to_pylist()]
        counter = CountVectorizer(token_pattern="[a-z0-9]+", ngram_range=(1, 2), binary=True)
        in_heads = counter.set_params(vocabulary=top["term"]).transform(heads).sum(axis=0).A1
        header = top["term"][in_heads >= 0.9 * (top["a"] + top["c"])]
        flagged = header.isin(result.pandas("leaks")["term"])
        assert len(header) > 100
        assert flagged.mean() > 0.5

    def test_ag_news_leak_and_flipped_labels_are_found(self, corpora, corpus, out):
        news = pq.read_table(corpora / "ag_news_test.parquet").to_pydict()
        random, classes = np.random.default_rng(0), sorted(set(news["label"]))
        flipped = random.choice(7600, 152, replace=False)
        for row in flipped:
            news["label"][row] = random.choice([c for c in classes if c != news["label"][row]])
        result = textclf_spark.run(corpus(**news), out())
        assert "fullquote" in rows(result, "leaks", "term")
        worst = result.table("suspects")["id"][:100].to_pylist()
        assert len(set(worst) & {news["id"][row] for row in flipped}) >= 50
