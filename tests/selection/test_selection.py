"""Selection through the commands, checked against a direct computation from the texts."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

import textclf_spark
from textclf_spark import InputError
from textclf_spark.config import Config, settings
from textclf_spark.counting import buckets
from textclf_spark.selection import shortlists
from textclf_spark.selection.filters import Selection, expand_selections

ONE_CANDIDATE = {"model": {"kind": "multinomial", "alpha": 1}, "decision": {"calibrate": False}}


@pytest.fixture
def fold_terms(corpus, out, monkeypatch):
    """A function that runs a command and returns each fold's terms, the final model's last."""
    results, select = [], shortlists.select

    def spy(*arguments):
        results.append(select(*arguments))
        return results[-1]

    monkeypatch.setattr(shortlists, "select", spy)

    def run(columns, features=(), command=textclf_spark.train, given=(), **select):
        features = {"max_n": 1, "min_df": 1, **dict(features)}
        config = ONE_CANDIDATE | {"features": features, "select": select, "input": dict(given)}
        run.result = command(corpus(**columns), out(), config)
        selected = results[-1]
        lists = (selected.columns(fold, selected.selections[0]) for fold in selected.plan.folds)
        return [set(selected.counts.terms.take(np.concatenate(rows)).to_pylist()) for rows in lists]

    return run


@pytest.fixture(params=["shortlisted", "fetched whole"])
def many_buckets(request, monkeypatch):
    monkeypatch.setattr(buckets, "_MEGABYTE", 256)
    monkeypatch.setattr(shortlists, "_keeps_most_terms", lambda *_: "whole" in request.param)


def skewed(classes, size=240):
    """300 words, of which the first 90 lean to one class or another."""
    random = np.random.default_rng(0)
    label = random.integers(classes, size=size)
    rate = np.tile(random.uniform(0.02, 0.2, 300), (classes, 1))
    rate[np.arange(90) % classes, np.arange(90)] += random.uniform(0, 0.3, 90)
    rows = random.random((size, 300)) < rate[label]
    text = [" ".join(f"w{i}" for i in np.flatnonzero(row)) for row in rows]
    return {"text": text, "label": [f"c{index}" for index in label]}


def signed_chi2(columns):
    """By term and label; negative where the term is rarer in the class than outside."""
    docs = list(zip(columns["text"], columns["label"], strict=True))
    both = Counter((term, label) for text, label in docs for term in set(text.split()))
    df = Counter(term for text, _ in docs for term in set(text.split()))

    def score(a, df, size, n):
        excess = a * n - df * size
        return n * excess * abs(excess) / (df * size * (n - df) * (n - size))

    sizes = Counter(columns["label"])
    return {t: {c: score(both[t, c], df[t], sizes[c], len(docs)) for c in sizes} for t in df}


def largest_chi2(columns):
    return {term: max(map(abs, row.values())) for term, row in signed_chi2(columns).items()}


def top(scores, k):
    return set(sorted(scores, key=lambda term: (-round(scores[term], 9), term))[:k])


def test_strong_terms_do_not_tie_as_their_p_values_do(fold_terms):
    def text(row, side):
        shares = {"ok": 80, "good": 90, "superb": 100}
        return " ".join([f"n{row}", *(t for t, share in shares.items() if (row < share) == side)])

    texts = [text(row, side) for side in (True, False) for row in range(100)]
    columns = {"text": texts, "label": ["pos"] * 100 + ["neg"] * 100}
    assert fold_terms(columns, k=1) == [{"superb"}]


@pytest.mark.parametrize("method", ["df", "ig", "chi2", "chi2_avg", "bns", "term_strength"])
@pytest.mark.parametrize("texts", [["pear", "fig", "apple"], ["apple", "pear", "fig"]])
def test_ties_go_by_the_term(fold_terms, method, texts):
    columns = {"text": texts, "label": ["a", "b", "c"]}
    assert fold_terms(columns, method=method, k=2) == [{"apple", "fig"}]


@pytest.fixture
def route_spy(monkeypatch):
    """Records, for each read of counts on the driver, whether it has every term or shortlists."""
    reads, inputs = [], []
    select, read_counts = shortlists.select, shortlists._read_counts

    def spy_select(plan, term_buckets, *arguments):
        inputs.append(term_buckets)
        return select(plan, term_buckets, *arguments)

    def spy_read(plan, reader):
        assert inputs[-1].count > 1
        whole = inputs[-1].tables.reader.num_rows
        reads.append("driver" if reader.num_rows == whole else "shortlists")
        return read_counts(plan, reader)

    monkeypatch.setattr(buckets, "_MEGABYTE", 8192)
    monkeypatch.setattr(shortlists, "select", spy_select)
    monkeypatch.setattr(shortlists, "_read_counts", spy_read)
    return reads


@pytest.mark.parametrize("multilabel", [False, True], ids=["multi-class", "multi-label"])
def test_the_driver_and_shortlists_select_the_same_terms(
    corpus, out, route_spy, monkeypatch, multilabel
):
    columns = skewed(3)
    if multilabel:
        labels = [
            [name, "extra"][: 1 + (row % 3 == 0)] for row, name in enumerate(columns["label"])
        ]
        columns["label"] = pa.array(labels)
    # Rare terms tie, and no selection wants them, so a shortlist is smaller than the vocabulary.
    columns["text"] = [f"{text} rare{row}" for row, text in enumerate(columns["text"])]
    methods = ["df", "ig", "chi2", "bns_avg", "term_strength", "forward"]
    grid = {"method": methods, "k": [3, 30], "per_class": [False, True], "shortlist": 5}
    config = ONE_CANDIDATE | {
        "select": grid | {"significance": [1, 0.05], "correction": "bh"},
        "features": {"max_n": 1, "min_df": 1},
        "evaluate": {"folds": 2},
    }
    source, results, select = corpus(**columns), [], shortlists.select

    def record(*arguments):
        results.append(select(*arguments))
        return results[-1]

    monkeypatch.setattr(shortlists, "select", record)
    for route in ("driver", "shortlists"):
        route_spy.clear()
        monkeypatch.setattr(shortlists, "_keeps_most_terms", lambda *_, r=route: r == "driver")
        textclf_spark.evaluate(source, out(), config)
        assert set(route_spy) == {route}
    on_driver, from_shortlists = results
    assert {selection.method for selection in on_driver.selections} == set(methods)
    assert len(on_driver.plan.folds) == 3
    assert on_driver.counts.to_table() == from_shortlists.counts.to_table()
    assert on_driver.column_lists == from_shortlists.column_lists


@pytest.mark.parametrize(("k", "route"), [(100, "driver"), (10, "shortlists")])
def test_the_driver_reads_every_term_only_if_k_is_a_third_of_them(route_spy, fold_terms, k, route):
    columns = skewed(3)
    assert fold_terms(columns, k=k) == [top(largest_chi2(columns), k)]
    assert route_spy == [route]


def test_params_use_the_released_names():
    params = {"method": "forward", "k": 5, "max_n": 3, "min_df": 4, "max_df": 0.5}
    params |= {
        "significance": 0.1,
        "correction": "bh",
        "filter": "ig",
        "shortlist": 9,
        "sample": 50,
    }
    assert list(expand_selections({name: [value] for name, value in params.items()})) == [params]
    expected = Selection("forward", 5, 3, 4, 0.5, 0.1, "bh", False, "ig", 9, 50, 10, "complement")
    assert Selection.from_params(params | {"kind": "complement"}) == expected


def test_the_driver_gets_about_k_terms_however_many_there_are(fold_terms, monkeypatch):
    sizes, collect = [], shortlists._read_counts

    def measured(*arguments):
        sizes.append(len(counts := collect(*arguments)))
        return counts

    monkeypatch.setattr(shortlists, "_read_counts", measured)
    for size in (2_000, 20_000):
        columns = {"text": [f"w{i}" for i in range(size)], "label": [i % 20 for i in range(size)]}
        assert len(fold_terms(columns, k=100)[-1]) == 100
    assert max(sizes) <= 400


def test_top_k_is_exact_over_many_buckets(fold_terms, many_buckets):
    columns = skewed(3)
    assert fold_terms(columns, k=40) == [top(largest_chi2(columns), 40)]


@pytest.mark.parametrize("per_class", [False, True])
def test_buckets_that_reach_their_quota_are_shortlisted_again(fold_terms, monkeypatch, per_class):
    columns = skewed(3)
    expected = fold_terms(columns, k=20, per_class=per_class)
    monkeypatch.setattr(Selection, "with_bucket_quota", lambda self, buckets: replace(self, k=2))
    assert fold_terms(columns, k=20, per_class=per_class) == expected


def test_min_df_is_exact(fold_terms):
    columns = skewed(3)
    df = Counter(term for text in columns["text"] for term in text.split())
    assert fold_terms(columns, {"min_df": 25}, k="all") == [{t for t in df if df[t] >= 25}]


def test_each_class_gets_its_own_top_k(fold_terms, many_buckets):
    columns = skewed(3)
    scores = signed_chi2(columns)
    tops = [top({t: row[label] for t, row in scores.items()}, 25) for label in ("c0", "c1", "c2")]
    assert fold_terms(columns, k=25, per_class=True) == [set.union(*tops)]


@pytest.mark.parametrize(
    ("method", "expected"), [("df", "often x"), ("ig", "only x"), ("bns_avg", "only x")]
)
def test_per_class_ranks_terms_by_the_score_for_that_class(fold_terms, method, expected):
    texts = ["often only"] * 3 + ["often", "often x", "often x", "x", "x"]
    columns = {"text": texts, "label": list("aaaabbbb")}
    assert fold_terms(columns, method=method, k=1, per_class=True) == [set(expected.split())]


@pytest.mark.slow
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("correction", ["none", "bh"])
def test_significance_is_tested_within_each_fold(fold_terms, many_buckets, classes, correction):
    columns = skewed(classes) | {"fold": [row % 2 for row in range(240)]}
    select = {"k": "all", "significance": 0.05, "correction": correction}
    by_fold = fold_terms(columns, (), textclf_spark.evaluate, {"fold": "fold"}, **select)
    for terms, rows in zip(
        by_fold, [slice(1, None, 2), slice(0, None, 2), slice(None)], strict=True
    ):
        scores = largest_chi2({name: values[rows] for name, values in columns.items()})
        p = stats.chi2.sf(list(scores.values()), 1)
        if correction == "bh":
            p = stats.false_discovery_control(p) * (3 if classes == 3 else 1)
        assert terms == {term for term, value in zip(scores, p, strict=True) if value <= 0.05}


def test_the_lectures_term_is_not_significant_at_five_percent(fold_terms):
    texts = ["term x"] * 36 + ["x"] * 30 + ["term"] * 14 + ["y"] * 25
    columns = {"text": texts, "label": ["in"] * 66 + ["out"] * 39}
    assert fold_terms(columns, k=10, significance=0.05) == [{"x", "y"}]
    assert fold_terms(columns, k=10, significance=0.07) == [{"term", "x", "y"}]
    with pytest.raises(InputError, match=r"passes select\.significance = 1e-40"):
        fold_terms(columns, k=10, significance=1e-40)


@pytest.mark.parametrize(
    ("max_df", "expected"), [(1, "a b c"), (0.75, "b c"), (0.7, "c"), (3, "b c"), (2, "c")]
)
def test_max_df_is_a_share_or_a_number(fold_terms, max_df, expected):
    columns = {"text": ["a b c", "a b", "a b", "a"], "label": list("xxyy")}
    assert fold_terms(columns, {"max_df": max_df}, k=9) == [set(expected.split())]


def test_dropping_a_word_drops_the_ngrams_that_hold_it(fold_terms):
    columns = {
        "text": ["free money", "freedom c d", "中国 new york", "york"],
        "label": list("xxyy"),
    }
    drop = ["ＦＲＥＥ", "New  York", "中国", "c.d|.*", "tpyo"]
    (terms,) = fold_terms(columns, {"max_n": 2, "drop": drop}, k=99)
    assert terms == {"money", "freedom", "c", "d", "freedom c", "中", "国", "国 new", "new", "york"}
    assert (
        'features.drop has entries that match no term: "tpyo".'
        in fold_terms.result.manifest["warnings"]
    )


def test_a_term_under_min_df_is_no_match_however_many_labels_it_has(fold_terms):
    labels = pa.array([["x", "y"], ["x"], ["y"], ["y"]])
    columns = {"text": ["yak a b", "a b", "b c", "c"], "label": labels}
    assert fold_terms(columns, {"min_df": 2, "drop": ["yak", "b"]}, k=9)[-1] == {"a", "c"}
    warnings = fold_terms.result.manifest["warnings"]
    assert 'features.drop has entries that match no term: "yak".' in warnings


def test_drop_follows_the_word_options_and_takes_marked_terms_as_printed(fold_terms):
    columns = {"subject": ["offers now", "hi"], "body": ["offer now", "hi"], "label": ["x", "y"]}
    drop = ["offering", "［subject］now", "char：o"]
    features = {"stem": "english", "mark_columns": True, "drop": drop}
    (terms,) = fold_terms(columns, features, given={"text": ["subject", "body"]}, k=99)
    assert terms == {"［body］now", "［body］hi", "［subject］hi"}
    (terms,) = fold_terms(
        {"text": ["no o", "hi"], "label": ["x", "y"]}, {"char_n": 1, "drop": drop}, k=99
    )
    assert {"o", "char：n"} <= terms
    assert "char：o" not in terms


def test_term_strength_keeps_the_words_that_related_documents_share(fold_terms):
    texts = [f"topic{i // 2} theme{i // 2} often{i % 2} own{i}" for i in range(12)]
    columns = {"text": texts, "label": list("xy" * 6)}
    (terms,) = fold_terms(columns, method="term_strength", k=12, related=1)
    assert terms == {f"{word}{i}" for word in ("topic", "theme") for i in range(6)}


def redundant(size=600):
    """Each class has eight copies of one strong cue, and three weaker cues that are independent."""
    random = np.random.default_rng(0)
    texts, labels = [], random.choice(["a", "b"], size)
    for row, label in enumerate(labels):
        words = [f"own{row}", *(f"noise{i}" for i in random.integers(10, size=2))]
        words += [f"{label}copy{i}" for i in range(8)] * (random.random() < 0.5)
        texts.append(
            " ".join(words + [f"{label}cue{i}" for i in range(3) if random.random() < 0.3])
        )
    return {"text": texts, "label": list(labels)}


@pytest.mark.slow
def test_wrappers_beat_the_filter_on_redundant_terms(corpus, out):
    select = {"method": ["chi2", "forward", "genetic"], "k": 8, "shortlist": 26}
    config = ONE_CANDIDATE | {"select": select, "features": {"max_n": 1}, "evaluate": {"folds": 2}}
    rows = textclf_spark.evaluate(corpus(**redundant()), out(), config).table("candidates")
    mean = {row["candidate"].split("method=")[1][:4]: row["mean"] for row in rows.to_pylist()}
    assert min(mean["forw"], mean["gene"]) > mean["chi2"] + 0.08


def test_forward_takes_one_copy_of_each_cue(fold_terms):
    (terms,) = fold_terms(redundant(), method="forward", k=8, shortlist=26)
    assert sorted(term[:-1] for term in terms) == ["acopy", *["acue"] * 3, "bcopy", *["bcue"] * 3]


@pytest.mark.parametrize("method", ["forward", "genetic"])
def test_without_k_a_wrapper_decides_how_many_terms(fold_terms, method):
    (terms,) = fold_terms(redundant(300), method=method, k="all", shortlist=30)
    assert {f"{label}cue{i}" for label in "ab" for i in range(3)} < terms
    assert len(terms) < 30


@pytest.mark.parametrize("method", ["forward", "genetic", "term_strength"])
def test_a_folds_terms_do_not_depend_on_the_documents_that_it_holds_out(fold_terms, method):
    columns = skewed(2, 120) | {"fold": [0, 1] * 60}
    changed = {name: list(values) for name, values in columns.items()}
    changed["label"][::2], changed["text"][::2] = ["c0", "c1"] * 30, columns["text"][1::2]
    how = (), textclf_spark.evaluate, {"fold": "fold"}
    first, second = (
        fold_terms(data, *how, method=method, k=3, shortlist=8) for data in (columns, changed)
    )
    assert first[0] == second[0]
    assert first[1] != second[1]


def test_a_sample_is_bounded_and_does_not_depend_on_the_order_of_rows(fold_terms):
    columns = skewed(2)
    backwards = {name: values[::-1] for name, values in columns.items()}
    select = {"method": "term_strength", "k": 30}
    assert fold_terms(columns, sample=50, **select) == fold_terms(backwards, sample=50, **select)
    assert fold_terms(columns, sample=50, **select) != fold_terms(columns, **select)


def test_every_way_to_select_works_with_several_labels(fold_terms):
    labels = [["a"], ["b"], ["a", "b"], []] * 10
    texts = [" ".join([*names, "the", f"n{row % 3}"]) for row, names in enumerate(labels)]
    columns = {"text": texts, "label": pa.array(labels)}
    ways = [{"per_class": True}, {"method": "forward"}, {"significance": 0.01, "correction": "bh"}]
    for select in ways:
        assert fold_terms(columns, k=1, **select)[-1] == {"a", "b"}


def test_names_show_only_the_axes_that_have_an_effect():
    select = {"method": ["df", "forward"], "k": [5, 400, 900], "filter": "ig", "per_class": False}
    names = [
        c.name.split("method=")[1]
        for c in settings.expand_grid(Config(**ONE_CANDIDATE, select=select))
    ]
    assert [name.replace(" max_n=2 min_df=2", "") for name in names] == [
        *("df k=5", "df k=400", "df k=900"),
        *("forward k=5 filter=ig", "forward k=all filter=ig"),
    ]


def test_a_correction_without_a_level_is_refused():
    with pytest.raises(InputError, match=r"select\.correction .* needs select\.significance"):
        Config(select={"correction": "bh"})
