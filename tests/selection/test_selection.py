"""Selection through the commands, against the same choice made plainly from the texts."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

import textclf_spark
from textclf_spark import InputError
from textclf_spark.config import Config, settings
from textclf_spark.counting import buckets, term_counting
from textclf_spark.selection import shortlists
from textclf_spark.selection.filters import Selection

ONE = {"model": {"kind": "multinomial", "alpha": 1}, "decision": {"calibrate": False}}


@pytest.fixture
def chosen(corpus, out, monkeypatch):
    """Runs a command, and gives the terms of each fold; the final model's come last."""
    found, select = [], shortlists.select

    def spy(*arguments):
        found.append(select(*arguments))
        return found[-1]

    monkeypatch.setattr(shortlists, "select", spy)

    def run(columns, features=(), command=textclf_spark.train, given=(), **select):
        features = {"max_n": 1, "min_df": 1, **dict(features)}
        config = ONE | {"features": features, "select": select, "input": dict(given)}
        run.result = command(corpus(**columns), out(), config)
        selected = found[-1]
        lists = (selected.columns(fold, selected.selections[0]) for fold in selected.plan.folds)
        return [set(selected.counts.terms.take(np.concatenate(own)).to_pylist()) for own in lists]

    return run


@pytest.fixture(params=["shortlisted", "fetched whole"])
def many_buckets(request, monkeypatch):
    monkeypatch.setattr(buckets, "_MB", 256)
    monkeypatch.setattr(shortlists, "_mostly_wanted", lambda *_: "whole" in request.param)


def skewed(classes, size=240):
    """300 words, of which the first 90 lean to one class or another."""
    random = np.random.default_rng(0)
    label = random.integers(classes, size=size)
    rate = np.tile(random.uniform(0.02, 0.2, 300), (classes, 1))
    rate[np.arange(90) % classes, np.arange(90)] += random.uniform(0, 0.3, 90)
    rows = random.random((size, 300)) < rate[label]
    text = [" ".join(f"w{i}" for i in np.flatnonzero(row)) for row in rows]
    return {"text": text, "label": [f"c{own}" for own in label]}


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
    return {term: max(map(abs, own.values())) for term, own in signed_chi2(columns).items()}


def top(scores, k):
    return set(sorted(scores, key=lambda term: (-round(scores[term], 9), term))[:k])


def test_strong_terms_do_not_tie_as_their_p_values_do(chosen):
    def text(row, side):
        shares = {"ok": 80, "good": 90, "superb": 100}
        return " ".join([f"n{row}", *(t for t, share in shares.items() if (row < share) == side)])

    texts = [text(row, side) for side in (True, False) for row in range(100)]
    columns = {"text": texts, "label": ["pos"] * 100 + ["neg"] * 100}
    assert chosen(columns, k=1) == [{"superb"}]


@pytest.mark.parametrize("method", ["df", "ig", "chi2", "chi2_avg", "bns", "term_strength"])
@pytest.mark.parametrize("texts", [["pear", "fig", "apple"], ["apple", "pear", "fig"]])
def test_ties_go_by_the_term(chosen, method, texts):
    columns = {"text": texts, "label": ["a", "b", "c"]}
    assert chosen(columns, method=method, k=2) == [{"apple", "fig"}]


def test_the_driver_gets_about_k_terms_however_many_there_are(chosen, monkeypatch):
    sizes, collect = [], shortlists._fetched

    def measured(*arguments):
        sizes.append(len(counts := collect(*arguments)))
        return counts

    monkeypatch.setattr(shortlists, "_fetched", measured)
    for size in (2_000, 20_000):
        columns = {"text": [f"w{i}" for i in range(size)], "label": [i % 20 for i in range(size)]}
        assert len(chosen(columns, k=100)[-1]) == 100
    assert max(sizes) <= 400


def test_top_k_is_exact_over_many_buckets(chosen, many_buckets):
    columns = skewed(3)
    assert chosen(columns, k=40) == [top(largest_chi2(columns), 40)]


@pytest.mark.parametrize("per_class", [False, True])
def test_buckets_whose_share_runs_out_are_asked_again(chosen, monkeypatch, per_class):
    columns = skewed(3)
    expected = chosen(columns, k=20, per_class=per_class)
    monkeypatch.setattr(Selection, "share", lambda self, buckets: replace(self, k=2))
    assert chosen(columns, k=20, per_class=per_class) == expected


@pytest.mark.parametrize("sifted_bytes", [0, 1 << 30])
@pytest.mark.parametrize("slot_bytes", [1, 1 << 30])
def test_min_df_is_exact_whatever_the_sieve(chosen, monkeypatch, sifted_bytes, slot_bytes):
    monkeypatch.setattr(term_counting, "_SIFTED_BYTES", sifted_bytes)
    monkeypatch.setattr(term_counting, "_SLOT_BYTES", slot_bytes)
    columns = skewed(3)
    df = Counter(term for text in columns["text"] for term in text.split())
    assert chosen(columns, {"min_df": 25}, k="all") == [{t for t in df if df[t] >= 25}]


def test_each_class_gets_its_own_top_k(chosen, many_buckets):
    columns = skewed(3)
    scores = signed_chi2(columns)
    tops = [top({t: own[label] for t, own in scores.items()}, 25) for label in ("c0", "c1", "c2")]
    assert chosen(columns, k=25, per_class=True) == [set.union(*tops)]


@pytest.mark.parametrize(
    ("method", "kept"), [("df", "often x"), ("ig", "only x"), ("bns_avg", "only x")]
)
def test_a_classes_terms_are_ranked_by_its_own_score(chosen, method, kept):
    texts = ["often only"] * 3 + ["often", "often x", "often x", "x", "x"]
    columns = {"text": texts, "label": list("aaaabbbb")}
    assert chosen(columns, method=method, k=1, per_class=True) == [set(kept.split())]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("correction", ["none", "bh"])
def test_significance_is_tested_within_each_fold(chosen, many_buckets, classes, correction):
    columns = skewed(classes) | {"fold": [row % 2 for row in range(240)]}
    select = {"k": "all", "significance": 0.05, "correction": correction}
    found = chosen(columns, (), textclf_spark.evaluate, {"fold": "fold"}, **select)
    for terms, rows in zip(found, [slice(1, None, 2), slice(0, None, 2), slice(None)], strict=True):
        scores = largest_chi2({name: values[rows] for name, values in columns.items()})
        p = stats.chi2.sf(list(scores.values()), 1)
        if correction == "bh":
            p = stats.false_discovery_control(p) * (3 if classes == 3 else 1)
        assert terms == {term for term, own in zip(scores, p, strict=True) if own <= 0.05}


def test_the_lectures_term_is_not_significant_at_five_percent(chosen):
    texts = ["term x"] * 36 + ["x"] * 30 + ["term"] * 14 + ["y"] * 25
    columns = {"text": texts, "label": ["in"] * 66 + ["out"] * 39}
    assert chosen(columns, k=10, significance=0.05) == [{"x", "y"}]
    assert chosen(columns, k=10, significance=0.07) == [{"term", "x", "y"}]
    with pytest.raises(InputError, match=r"passes select\.significance = 1e-40"):
        chosen(columns, k=10, significance=1e-40)


@pytest.mark.parametrize(
    ("max_df", "kept"), [(1, "a b c"), (0.75, "b c"), (0.7, "c"), (3, "b c"), (2, "c")]
)
def test_max_df_is_a_share_or_a_number(chosen, max_df, kept):
    columns = {"text": ["a b c", "a b", "a b", "a"], "label": list("xxyy")}
    assert chosen(columns, {"max_df": max_df}, k=9) == [set(kept.split())]


def test_dropping_a_word_drops_the_ngrams_that_hold_it(chosen):
    columns = {
        "text": ["free money", "freedom c d", "中国 new york", "york"],
        "label": list("xxyy"),
    }
    drop = ["ＦＲＥＥ", "New  York", "中国", "c.d|.*", "tpyo"]
    (terms,) = chosen(columns, {"max_n": 2, "drop": drop}, k=99)
    assert terms == {"money", "freedom", "c", "d", "freedom c", "中", "国", "国 new", "new", "york"}
    assert (
        'features.drop has entries that match no term: "tpyo".'
        in chosen.result.manifest["warnings"]
    )


def test_a_term_under_min_df_is_no_match_however_many_labels_it_has(chosen, monkeypatch):
    monkeypatch.setattr(term_counting, "_SIFTED_BYTES", 0)
    labels = pa.array([["x", "y"], ["x"], ["y"], ["y"]])
    columns = {"text": ["yak a b", "a b", "b c", "c"], "label": labels}
    assert chosen(columns, {"min_df": 2, "drop": ["yak", "b"]}, k=9)[-1] == {"a", "c"}
    warnings = chosen.result.manifest["warnings"]
    assert 'features.drop has entries that match no term: "yak".' in warnings


def test_drop_follows_the_word_options_and_takes_marked_terms_as_printed(chosen):
    columns = {"subject": ["offers now", "hi"], "body": ["offer now", "hi"], "label": ["x", "y"]}
    drop = ["offering", "［subject］now", "char：o"]
    features = {"stem": "english", "mark_columns": True, "drop": drop}
    (terms,) = chosen(columns, features, given={"text": ["subject", "body"]}, k=99)
    assert terms == {"［body］now", "［body］hi", "［subject］hi"}
    (terms,) = chosen(
        {"text": ["no o", "hi"], "label": ["x", "y"]}, {"char_n": 1, "drop": drop}, k=99
    )
    assert {"o", "char：n"} <= terms
    assert "char：o" not in terms


def test_term_strength_keeps_the_words_that_related_documents_share(chosen):
    texts = [f"topic{i // 2} theme{i // 2} often{i % 2} own{i}" for i in range(12)]
    columns = {"text": texts, "label": list("xy" * 6)}
    (terms,) = chosen(columns, method="term_strength", k=12, related=1)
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


def test_wrappers_beat_the_filter_on_redundant_terms(corpus, out):
    select = {"method": ["chi2", "forward", "genetic"], "k": 8, "shortlist": 26}
    config = ONE | {"select": select, "features": {"max_n": 1}, "evaluate": {"folds": 2}}
    rows = textclf_spark.evaluate(corpus(**redundant()), out(), config).table("candidates")
    mean = {row["candidate"].split("method=")[1][:4]: row["mean"] for row in rows.to_pylist()}
    assert min(mean["forw"], mean["gene"]) > mean["chi2"] + 0.08


def test_forward_takes_one_copy_of_each_cue(chosen):
    (terms,) = chosen(redundant(), method="forward", k=8, shortlist=26)
    assert sorted(term[:-1] for term in terms) == ["acopy", *["acue"] * 3, "bcopy", *["bcue"] * 3]


@pytest.mark.parametrize("method", ["forward", "genetic"])
def test_without_k_a_wrapper_decides_how_many_terms(chosen, method):
    (terms,) = chosen(redundant(300), method=method, k="all", shortlist=30)
    assert {f"{label}cue{i}" for label in "ab" for i in range(3)} < terms
    assert len(terms) < 30


@pytest.mark.parametrize("method", ["forward", "genetic", "term_strength"])
def test_a_folds_terms_owe_nothing_to_the_documents_that_it_holds_out(chosen, method):
    columns = skewed(2, 120) | {"fold": [0, 1] * 60}
    changed = {name: list(values) for name, values in columns.items()}
    changed["label"][::2], changed["text"][::2] = ["c0", "c1"] * 30, columns["text"][1::2]
    how = (), textclf_spark.evaluate, {"fold": "fold"}
    first, second = (
        chosen(own, *how, method=method, k=3, shortlist=8) for own in (columns, changed)
    )
    assert first[0] == second[0]
    assert first[1] != second[1]


def test_a_sample_is_bounded_and_owes_nothing_to_the_order_of_rows(chosen):
    columns = skewed(2)
    backwards = {name: values[::-1] for name, values in columns.items()}
    select = {"method": "term_strength", "k": 30}
    assert chosen(columns, sample=50, **select) == chosen(backwards, sample=50, **select)
    assert chosen(columns, sample=50, **select) != chosen(columns, **select)


def test_every_way_to_select_works_with_several_labels(chosen):
    labels = [["a"], ["b"], ["a", "b"], []] * 10
    texts = [" ".join([*own, "the", f"n{row % 3}"]) for row, own in enumerate(labels)]
    columns = {"text": texts, "label": pa.array(labels)}
    ways = [{"per_class": True}, {"method": "forward"}, {"significance": 0.01, "correction": "bh"}]
    for select in ways:
        assert chosen(columns, k=1, **select)[-1] == {"a", "b"}


def test_names_show_only_the_axes_that_have_a_say():
    select = {"method": ["df", "forward"], "k": [5, 400, 900], "filter": "ig", "per_class": False}
    names = [c.name.split("method=")[1] for c in settings.expand_grid(Config(**ONE, select=select))]
    assert [name.replace(" max_n=2 min_df=2", "") for name in names] == [
        *("df k=5", "df k=400", "df k=900"),
        *("forward k=5 filter=ig", "forward k=all filter=ig"),
    ]


def test_a_correction_without_a_level_is_refused():
    with pytest.raises(InputError, match=r"select\.correction .* needs select\.significance"):
        Config(select={"correction": "bh"})
