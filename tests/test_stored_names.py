"""The keys and columns that the commands write, which no rename may change.

Every expected value is what release 0.1.0 wrote. A later release may add to them, but only on
purpose. tests/test_stored_formats.py checks the other direction: that old files still open.
"""

import json
from collections import defaultdict
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import textclf_spark
from tests.samples import tagged, topical
from textclf_spark.retraining.update import analyser_digest

# model.json, as `keys_by_path` gives it
MULTILABEL_MODEL_KEYS = {
    "": (
        "analyser analyser_version classes decision format_version params rule_sets sha256 "
        "tables_sha256 unicode_version"
    ),
    "analyser": (
        "email families headers max_n min_n options other_columns text_columns tokenizer "
        "word_ngrams"
    ),
    "analyser.options": "keep_case mark_columns stem stop_words strip_html token_pattern",
    "analyser.families": "",
    "tables_sha256": "columns terms training weights",
    "rule_sets": "",
    "decision": "calibration held_out policy thresholds",
    "decision.held_out": "accuracy chosen",
    "decision.policy": (
        "beta calibrate costs min_probability multilabel prior_ratio target_precision weighted"
    ),
    "decision.policy.costs": "given reject weights",
    "decision.calibration": "knots power temperature values yes_no",
}
# Since the release, a single-label model records what it takes to change [decision] later.
MODEL_KEYS = MULTILABEL_MODEL_KEYS | {
    "decision": "calibration held_out policy precision_curve thresholds",
    "decision.policy": (
        "beta calibrate class_shares costs min_probability multilabel prior_ratio target_precision "
        "weighted"
    ),
    "decision.precision_curve": "correct passed thresholds",
}
RULES_KEYS = {
    "rule_sets": "rules",
    "rule_sets.rules": "default name rules",
    "rule_sets.rules.rules": "at_least label name pattern where words",
    "rule_sets.rules.rules.where": "shop",
}
FULL_MODEL_KEYS = {
    "analyser.families": "categories characters clock signals topics",
    "analyser.families.characters": "max_n",
    "analyser.families.signals": "",
    "analyser.families.clock": "column",
    "analyser.families.categories": "names",
    "analyser.families.topics": "count models per_document sample",
    "analyser.families.topics.models": "idf indices names offsets weights words",
    "params": (
        "alpha correction idf k kind max_df max_n method min_df overrides per_class "
        "significance tf unit_length weight_norm weighting"
    ),
    "rule_sets": "overrides",
    "rule_sets.overrides": "default name rules",
    "rule_sets.overrides.rules": "at_least label name pattern where words",
    "rule_sets.overrides.rules.where": "shop",
}

# A model's tables, as `columns_of` gives them
MODEL_TERMS = "term:string"
MODEL_COLUMNS = "positions:large[int32]"
WEIGHTING = (
    "idf_shape:large[int64] idf:large[double] settled_shape:large[int64] settled:large[double]"
)
SPARSE_LINEAR = (
    "weights_shape:large[int64] weights_data:large[double] weights_indices:large[int32] "
    "weights_indptr:large[int32] slope_shape:large[int64] slope:large[double] "
    "bias_shape:large[int64] bias:large[double] no_evidence_shape:large[int64] "
    "no_evidence:large[double]"
)
DENSE_LINEAR = (
    f"{WEIGHTING} weights_shape:large[int64] weights:large[float] slope_shape:large[int64] "
    "slope:large[double] bias_shape:large[int64] bias:large[double] "
    "no_evidence_shape:large[int64] no_evidence:large[double]"
)
NEIGHBOURS = (
    f"{WEIGHTING} x_shape:large[int64] x_data:large[double] x_indices:large[int32] "
    "x_indptr:large[int32] y_shape:large[int64] y:large[bool] keys_shape:large[int64] "
    "keys:large[uint64] count_shape:large[int64] count:large[int64] "
    "multilabel_shape:large[int64] multilabel:large[bool]"
)
TFIDF_BAYES_WEIGHTS = (
    f"{WEIGHTING} weights_shape:large[int64] weights:large[double] slope_shape:large[int64] "
    "slope:large[double] bias_shape:large[int64] bias:large[double] "
    "no_evidence_shape:large[int64] no_evidence:large[double]"
)
MULTILABEL_WEIGHTS = {
    "multinomial": SPARSE_LINEAR,
    "logistic": DENSE_LINEAR,
    "knn": NEIGHBOURS,
}

# For each classifier: the keys of `params`, and the columns of weights/
CLASSIFIERS = {
    "multinomial": ("alpha k kind max_n method min_df weighting", SPARSE_LINEAR),
    "complement": ("alpha k kind max_n method min_df weighting", SPARSE_LINEAR),
    "bernoulli": ("alpha k kind max_n method min_df", SPARSE_LINEAR),
    "logistic": ("c k kind max_n method min_df weighting", DENSE_LINEAR),
    "svm": ("c k kind max_n method min_df weighting", DENSE_LINEAR),
    "nbsvm": ("alpha c interpolation k kind max_n method min_df", DENSE_LINEAR),
    "llsf": ("c k kind max_n method min_df weighting", DENSE_LINEAR),
    "knn": ("k kind max_n method min_df neighbours weighting", NEIGHBOURS),
    "tree": (
        "k kind max_depth max_n method min_df weighting",
        f"{WEIGHTING} children_shape:large[int64] children:large[int64] "
        "term_shape:large[int64] term:large[int64] threshold_shape:large[int64] "
        "threshold:large[double] leaves_shape:large[int64] leaves:large[double]",
    ),
    "rbf_svm": (
        "c gamma k kind max_n method min_df weighting",
        f"{WEIGHTING} support_shape:large[int64] support_data:large[double] "
        "support_indices:large[int32] support_indptr:large[int32] "
        "weights_shape:large[int64] weights:large[double] bias_shape:large[int64] "
        "bias:large[double] gamma_shape:large[int64] gamma:large[double]",
    ),
    "mixture": (
        "alpha components k kind max_n method min_df weighting",
        f"{WEIGHTING} {SPARSE_LINEAR} components_shape:large[int64] components:large[int64]",
    ),
    "rules": ("kind rules", "none:int64"),
    "vader": ("kind negative positive", "none:int64"),
}

# A run's folder
TERM_CLASSES = (
    "term:string label:string a:int64 b:int64 c:int64 d:int64 tf:int64 ig:double chi2:double "
    "pmi:double weighted_pmi:double odds_ratio:double joint_odds:double bns:double log_p:double "
    "favours:bool low_expected:bool folds_selected:int32"
)
RUN_TABLES = {
    "candidates": (
        "candidate:string params:string mean:double std:double rank:int32 majority_baseline:double"
    ),
    "classes": "label:string documents:int64",
    "comparisons": (
        "candidate:string baseline:string metric:string difference:double t:double p:double "
        "p_nadeau_bengio:double p_holm:double only_candidate_right:int64 "
        "only_baseline_right:int64 p_mcnemar:double"
    ),
    "confused_pairs": (
        "label:string predicted:string count:int64 label_terms:[string] "
        "predicted_terms:[string] examples:[string]"
    ),
    "confusion": (
        "candidate:string split:string fold:int32 label:string predicted:string count:int64"
    ),
    "contexts": "term:string id:string label:string before:string match:string after:string",
    "coverage": ("split:string threshold:double coverage:double precision:double documents:int64"),
    "curves": (
        "split:string label:string threshold:double precision:double recall:double "
        "false_positive_rate:double"
    ),
    "duplicates": (
        "kind:string group:string size:int64 id:string label:string split:string text:string"
    ),
    "leaks": ("term:string reason:string label:string df:int64 chi2:double detail:string"),
    "learning_curve": (
        "fold:int32 training_folds:int32 documents:int64 metric:string value:double "
        "majority_baseline:double"
    ),
    "metrics": (
        "candidate:string split:string fold:int32 label:string metric:string value:double "
        "majority_baseline:double low:double high:double"
    ),
    "predictions": (
        "id:string predicted:string score:double probability:double known_terms:int32 "
        "label:string split:string fold:int32"
    ),
    "reliability": (
        "split:string bin_low:double bin_high:double probability:double accuracy:double "
        "documents:int64"
    ),
    "rules": ("candidate:string rule:string label:string split:string fired:int64 right:int64"),
    "suspects": (
        "id:string label:string predicted:string probability:double score:double "
        "label_probability:double split:string rank:int32 text:string"
    ),
    "term_classes": TERM_CLASSES,
    "terms": (
        "term:string df:int64 tf:int64 ig:double chi2:double chi2_avg:double pmi:double "
        "pmi_avg:double weighted_pmi:double weighted_pmi_avg:double odds_ratio:double "
        "odds_ratio_avg:double joint_odds:double joint_odds_avg:double bns:double "
        "bns_avg:double favoured_label:string low_expected:bool term_strength:double "
        "folds_selected:int32"
    ),
    "top_terms": TERM_CLASSES,
}
MULTILABEL_PREDICTIONS = (
    "id:string predicted:string score:double probability:double known_terms:int32 "
    "predicted_labels:[string] label:string split:string fold:int32 labels:[string]"
)
PREDICT_TABLES = {
    "predictions": (
        "id:string predicted:string score:double probability:double known_terms:int32 "
        "risk:double shop:string"
    ),
}
OUTPUTS = {
    "audit": "classes contexts duplicates leaks report.html term_classes terms top_terms",
    "evaluate": (
        "candidates classes comparisons confusion coverage curves metrics predictions "
        "reliability report.html"
    ),
    "train": "classes model report.html",
}
MANIFEST_KEYS = {
    "run": {
        "": (
            "calibrated classes command documents findings folds format_version input "
            "model_terms multilabel outputs product seconds settings skipped started "
            "test_documents training_documents versions warnings winner"
        ),
        "skipped": "",
        "folds": "count digests overlap scheme",
        "folds.digests": "0 1 2 test",
        "findings": (
            "checked_terms conflicting_texts copies duplicated_texts leaks near_documents "
            "near_groups suspects test_copies"
        ),
    },
    "audit": {
        "": (
            "classes command documents findings format_version input multilabel outputs product "
            "seconds settings skipped started test_documents training_documents versions "
            "warnings"
        ),
        "skipped": "",
        "findings": (
            "checked_terms conflicting_texts copies duplicated_texts leaks near_documents "
            "near_groups test_copies"
        ),
    },
    "evaluate": {
        "": (
            "calibrated classes command documents folds format_version input multilabel outputs "
            "product seconds settings skipped started test_documents training_documents "
            "versions warnings winner"
        ),
        "skipped": "",
        "folds": "count digests overlap scheme",
        "folds.digests": "0 1",
    },
    "train": {
        "": (
            "calibrated classes command documents folds format_version input model_terms "
            "multilabel outputs product seconds settings skipped started test_documents "
            "training_documents versions warnings winner"
        ),
        "skipped": "",
        "folds": "count scheme",
    },
    "predict": {
        "": (
            "command documents format_version input malformed_messages model outputs product "
            "seconds settings skipped started versions warnings"
        ),
        "skipped": "",
    },
}

# A store
STATE_KEYS = {
    "": (
        "batches columns current events format_version multilabel "
        "sha256 tombstones versions versions_made"
    ),
    "columns": "label text_0",
    "batches": (
        "analyser classes counts digest documents optional_columns rejection rows "
        "training_documents"
    ),
    "batches.classes": "c0 c1 c2",
    "batches.rows": "files folder sha256",
    "batches.counts": "files folder sha256",
    "versions": (
        "accepted batches editions errors folder forgotten label_map low_margin number params "
        "parent settings"
    ),
    "versions.params": "alpha k kind max_n method min_df weighting",
    "versions.errors": "c0 c1 c2",
    "versions.editions": "",
    "versions.label_map": "",
    "events": "batch command id reasons rows time verdict version",
    "events.rows": "corrected new unchanged",
}
STORED_ROWS = {
    "plain": "id:string fingerprint:int64 label:string text_0:string content_hash:string",
    "lists": "id:string fingerprint:int64 label:[string] text_0:string content_hash:string",
    "every role": (
        "id:string fingerprint:int64 label:string group:string split:string time:double "
        "text_0:string text_1:string other_0:string content_hash:string"
    ),
}
STORED_COLUMN_NAMES = {
    "label": "label",
    "group": "shop",
    "split": "split",
    "time": "sent",
    "text_0": "text",
    "text_1": "raw",
    "other_0": "fold",
}
STORED_COUNTS = "term:string label:string tf:int64 df:int64"
HELD_OUT = {
    "single": ("label:string scores:large[double] length:large[double] margin:double"),
    "lists": ("label:[string] scores:large[double] length:large[double] margin:double"),
}
ANALYSER_DIGESTS = {
    "default": "9c386a981bcd6c32",
    "options": "f29123d4d98c624f",
    "families": "9b8b9424cf304d3d",
}
RETRAIN_TABLES = {
    "classes": "label:string documents:int64",
    "drift": "measure:string batch:double history:double",
    "drift_classes": "label:string documents:int64 share:double history_share:double",
    "drift_model": "term:string change:string",
    "drift_terms": ("term:string change:string share:double history_share:double chi2:double"),
    "held_out": HELD_OUT["single"],
    "held_out_earlier": "document:int64 right:bool",
}
HISTORY = {
    "events": "time command batch verdict reasons version new unchanged corrected erased",
    "versions": "version current parent batches forgotten folder",
    "batches": "batch documents standing folder rejection",
}
NEW_VERSION_KEYS = {
    "": (
        "calibrated classes command documents folds format_version input model_terms multilabel "
        "outputs product retrain seconds settings skipped started test_documents "
        "training_documents versions warnings winner"
    ),
    "skipped": "",
    "folds": "count digests overlap scheme",
    "folds.digests": "0 1",
    "retrain": "batch reasons verdict version",
}
STORE_MANIFEST_KEYS = {
    "first": NEW_VERSION_KEYS
    | {"retrain": "batch corrected new reasons unchanged verdict version"},
    "second": {
        "": (
            "calibrated classes command documents format_version input model_terms multilabel "
            "outputs product retrain seconds settings skipped started training_documents "
            "versions warnings winner"
        ),
        "skipped": "",
        "retrain": "batch corrected duel earlier labels new reasons unchanged verdict version",
        "retrain.earlier": "best challenger current documents failed",
        "retrain.labels": "answered contradicted expected failed limit",
        "retrain.duel": "beyond_margin challenger current documents lost metric",
    },
    "rejected": {
        "": (
            "command documents format_version input multilabel outputs product retrain seconds "
            "settings skipped started versions warnings"
        ),
        "skipped": "",
        "retrain": "batch corrected labels new reasons unchanged verdict version",
        "retrain.labels": "answered contradicted expected failed limit",
    },
    "forget": NEW_VERSION_KEYS,
}

CONFIG = {
    "select": {"k": 50},
    "model": {"kind": "multinomial", "alpha": 1},
    "evaluate": {"folds": 2},
}
EVERY_FAMILY = {"char_n": 2, "signals": True, "time": "sent", "categorical": "shop", "topics": 2}
WORD_OPTIONS = {"stem": "english", "keep_case": True, "mark_columns": True, "strip_html": True}
RULES = """default = "c0"
[[rule]]
label = "c1"
words = ["w21", "w22 w23"]
[[rule]]
label = "c2"
pattern = 'w4\\d'
where.shop = "^s1"
"""


def documents(seed=0, multilabel=False):
    """Return columns that every feature family and kind of split can read."""
    columns = tagged(120) if multilabel else topical(120, signal=0.6, seed=seed)
    rows = range(120)
    return columns | {
        "text": [f"{text} batch{seed}" for text in columns["text"]],
        "sent": [f"2024-01-{1 + row % 9:02} {row % 5:02}:30" for row in rows],
        "shop": [f"s{row % 3}" for row in rows],
        "fold": [row % 2 for row in rows],
        "split": ["train" if row % 5 else "test" for row in rows],
        "raw": [f"From: a@b.example\nSubject: hi\n\n{text}" for text in columns["text"]],
    }


def read_json(*path):
    return json.loads(Path(*path).read_text(encoding="utf-8"))


def keys_by_path(value, skip=()):
    """Return the sorted keys of every object in a JSON value, by its dotted path.

    The items of a list share its path. Objects whose path is in `skip` are not entered.
    """
    keys = defaultdict(set)

    def visit(value, path):
        if isinstance(value, list):
            for item in value:
                visit(item, path)
        elif isinstance(value, dict) and path not in skip:
            keys[path].update(value)
            for key, item in value.items():
                visit(item, f"{path}.{key}".lstrip("."))

    visit(value, "")
    return {path: " ".join(sorted(names)) for path, names in keys.items()}


def manifest_keys(result):
    added = {"engine", "io", "kernel", "given_settings"}  # Since the release.
    manifest = {key: value for key, value in result.manifest.items() if key not in added}
    # The steps' names may change, the versions depend on the engine, and the settings have a test
    # in tests/test_stored_formats.py.
    return keys_by_path(manifest, skip=("seconds", "versions", "settings"))


def type_name(arrow_type):
    if pa.types.is_list(arrow_type) or pa.types.is_large_list(arrow_type):
        prefix = "large" if pa.types.is_large_list(arrow_type) else ""
        return f"{prefix}[{type_name(arrow_type.value_type)}]"
    return str(arrow_type).replace(" ", "")


def columns_of(*path):
    """Return a Parquet folder's columns in order, as `name:type`."""
    schema = pq.read_table(Path(*path)).schema
    return " ".join(f"{column.name}:{type_name(column.type)}" for column in schema)


def table_columns(result):
    return {name: columns_of(result.path, name) for name in result.tables}


@pytest.fixture
def execute(corpus, out, tmp_path, monkeypatch):
    """Run a command on sample documents, with sections of settings that replace CONFIG's."""
    monkeypatch.chdir(tmp_path)
    Path("rules.toml").write_text(RULES)

    def execute(command, multilabel=False, **sections):
        source = corpus(**documents(multilabel=multilabel))
        return getattr(textclf_spark, command)(source, out(), CONFIG | sections)

    return execute


@pytest.fixture
def retrain(corpus, tmp_path):
    """Add a batch of sample documents to tmp_path/store."""

    def retrain(seed, multilabel=False, columns=None, **sections):
        source = corpus(**documents(seed, multilabel) | (columns or {}))
        config = CONFIG | {"retrain": {"margin": 1}} | sections
        return textclf_spark.retrain(source, tmp_path / "store", f"batch{seed}", config)

    return retrain


def model_keys(result):
    return keys_by_path(read_json(result.path, "model/model.json"))


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_each_classifiers_files(execute, kind):
    settings = {"rules": {"rules": "rules.toml"}, "vader": {"positive": "c0", "negative": "c1"}}
    result = execute("train", model={"kind": kind, "alpha": 1, **settings.get(kind, {})})
    keys = model_keys(result)
    assert (keys.pop("params"), columns_of(result.path, "model/weights")) == CLASSIFIERS[kind]
    assert keys == MODEL_KEYS | (RULES_KEYS if kind == "rules" else {})
    assert columns_of(result.path, "model/terms") == MODEL_TERMS
    assert columns_of(result.path, "model/columns") == MODEL_COLUMNS


@pytest.mark.parametrize("kind", MULTILABEL_WEIGHTS)
def test_multilabel_models(execute, kind):
    result = execute("train", multilabel=True, model={"kind": kind, "alpha": 1})
    assert model_keys(result) == MULTILABEL_MODEL_KEYS | {"params": CLASSIFIERS[kind][0]}
    assert columns_of(result.path, "model/weights") == MULTILABEL_WEIGHTS[kind]


def test_a_model_with_every_feature_family_and_option(execute):
    result = execute(
        "train",
        features=EVERY_FAMILY | WORD_OPTIONS | {"max_df": 0.9},
        select={"k": 50, "per_class": True, "significance": 0.5, "correction": "bh"},
        model={"kind": "complement", "alpha": 1, "weighting": "tfidf", "tf": "raw"}
        | {"idf": "smooth", "unit_length": False, "weight_norm": True, "overrides": "rules.toml"},
        decision={"costs": {"c0": {"c1": 5}}, "reject_cost": 0.3, "priors": "uniform"},
    )
    assert model_keys(result) == MODEL_KEYS | FULL_MODEL_KEYS
    assert columns_of(result.path, "model/weights") == TFIDF_BAYES_WEIGHTS


@pytest.mark.slow
def test_the_grammar_family(execute):
    pytest.importorskip("en_core_web_sm", reason="run scripts/ensure_spacy_model.py")
    keys = model_keys(execute("train", features={"pos_n": 2, "entities": True}))
    assert keys["analyser.families.grammar"] == "entities model pos_n"


def test_the_tables_and_manifest_of_a_run(execute):
    result = execute(
        "run",
        input={"split": "split"},
        model={"kind": "multinomial", "alpha": 1, "overrides": ["none", "rules.toml"]},
        evaluate={"folds": 3, "learning_curve": True},
    )
    assert table_columns(result) == RUN_TABLES
    assert manifest_keys(result) == MANIFEST_KEYS["run"]


def test_the_tables_of_a_multilabel_run(execute):
    expected = {name: RUN_TABLES[name] for name in RUN_TABLES.keys() - {"rules", "learning_curve"}}
    expected["predictions"] = MULTILABEL_PREDICTIONS
    assert table_columns(execute("run", multilabel=True)) == expected


@pytest.mark.parametrize("command", ["audit", "evaluate", "train"])
def test_the_outputs_and_manifest_of_other_commands(execute, command):
    result = execute(command)
    assert " ".join(result.manifest["outputs"]) == OUTPUTS[command]
    assert table_columns(result) == {name: RUN_TABLES[name] for name in result.tables}
    assert manifest_keys(result) == MANIFEST_KEYS[command]


def test_predictions_with_costs_and_kept_columns(execute, corpus, out):
    model = execute("train", input={"email": "raw"}, decision={"reject_cost": 0.3})
    config = {"input": {"keep": ["shop"]}}
    result = textclf_spark.predict(corpus(**documents()), model.path, out(), config)
    assert table_columns(result) == PREDICT_TABLES
    assert manifest_keys(result) == MANIFEST_KEYS["predict"]


def test_a_store(retrain, tmp_path):
    store, first, second = tmp_path / "store", retrain(1), retrain(2)
    wrong_labels = [f"c{(int(label[1]) + 1) % 3}" for label in documents(3)["label"]]
    rejected = retrain(3, columns={"label": wrong_labels})
    assert [each.verdict for each in (second, rejected)] == ["accepted", "rejected"]

    assert read_json(store, "store.json") == {"product": "textclf-spark", "format_version": 2}
    state = read_json(rejected.path, "state.json")
    state["batches"] = list(state["batches"].values())
    assert keys_by_path(state, skip=["versions.settings"]) == STATE_KEYS
    assert {columns_of(folder) for folder in store.glob("rows/*")} == {STORED_ROWS["plain"]}
    assert {columns_of(folder) for folder in store.glob("counts/*")} == {STORED_COUNTS}
    assert columns_of(second.path, "held_out") == HELD_OUT["single"]
    assert table_columns(second) == RETRAIN_TABLES

    history = textclf_spark.history(store)
    assert {name: " ".join(history.table(name).column_names) for name in history.tables} == HISTORY

    forgotten = textclf_spark.forget(store, "batch2")
    results = {"first": first, "second": second, "rejected": rejected, "forget": forgotten}
    assert {name: manifest_keys(result) for name, result in results.items()} == STORE_MANIFEST_KEYS


def test_a_multilabel_store(retrain, tmp_path):
    retrain(1, multilabel=True)
    second = retrain(2, multilabel=True)
    assert {columns_of(rows) for rows in tmp_path.glob("store/rows/*")} == {STORED_ROWS["lists"]}
    assert {columns_of(counts) for counts in tmp_path.glob("store/counts/*")} == {STORED_COUNTS}
    assert columns_of(second.path, "held_out") == HELD_OUT["lists"]


def test_stored_rows_with_every_kind_of_column(retrain, tmp_path):
    roles = {"text": ["text", "raw"], "split": "split", "group": "shop", "time": "sent"}
    result = retrain(1, input=roles, features={"categorical": "fold"})
    (rows,) = tmp_path.glob("store/rows/*")
    assert columns_of(rows) == STORED_ROWS["every role"]
    assert read_json(result.path, "state.json")["columns"] == STORED_COLUMN_NAMES


@pytest.mark.parametrize("name", ANALYSER_DIGESTS)
def test_the_analyser_digest(retrain, name):
    """If it changes, every existing store recounts all of its batches."""
    features = {"default": {}, "options": WORD_OPTIONS, "families": EVERY_FAMILY | {"topics": 0}}
    result = retrain(1, features=features[name])
    analyser = result.model()._predictor.analyser
    stored = read_json(result.path, "state.json")["batches"]["batch1"]["analyser"]
    assert stored == analyser_digest(analyser)
    assert analyser_digest(analyser.at_version(1)) == ANALYSER_DIGESTS[name]
