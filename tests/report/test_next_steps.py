"""The page's commands, read by bash and then run."""

import json
import random
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import textclf_spark
from textclf_spark import Config, Result
from textclf_spark.commands.report import report
from textclf_spark.config import load
from textclf_spark.report.shell import assignments, quote

QUICK = {"model": {"kind": "multinomial", "alpha": 1}, "select": {"k": "all"}}
HOSTILE_NAME = 'it\'s a "dir", $(touch hit) `touch hit`; é\r\n\u202e-x'
HOSTILE_TERMS = [
    "$(touch>hit)",
    'a","b\',c',
    "'",
    '"',
    "`touch<hit`;",
    "[x],",
    "--out",
    "\\n!!",
]
LABELS = ["-x'; touch hit #", '$HOME "b"']


def write_jsonl(path, rows):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """A run on two files, with shell syntax in their paths, columns, labels and leaking terms."""
    folder, rng, rows = tmp_path_factory.mktemp("hostile") / HOSTILE_NAME, random.Random(0), []
    for i in range(240):
        words = [f"w{rng.randrange(20) + 8 * (i % 2)}" for _ in range(6)]
        text = " ".join(words + HOSTILE_TERMS * (i % 4 == 0))
        rows.append({"the 'text'": text, "$label": LABELS[i % 2 ^ (i in (40, 80, 101, 151))]})
    sources = [write_jsonl(folder / f"{i}.jsonl", rows[i::2] + rows[:2]) for i in range(2)]
    config = QUICK | {"input": {"text": "the 'text'", "label": "$label"}}
    config["features"] = {"tokenizer": "whitespace", "max_n": 1, "drop": ["w0"]}
    textclf_spark.run(sources, folder / "out", config)
    return folder / "out"


def test_bash_reads_any_word_back():
    rng = random.Random(0)
    alphabet = "a '\"\\$`!*?~#;&|<>(){}[]\n\r\t\x1b\x7f\x85\u202e\u2028é酒\udcff7"
    words = ["".join(rng.choices(alphabet, k=rng.randrange(6))) for _ in range(2000)]
    script = "printf '%s\\0' " + " ".join(map(quote, words))
    done = subprocess.run(["bash"], input=script.encode(), capture_output=True, check=True)
    assert done.stdout.decode(errors="surrogateescape").split("\0")[:-1] == words


NAMES = st.text("a1 ,.=\"'[]{}\\é#", min_size=1, max_size=6).filter(str.strip)


@given(NAMES, st.lists(NAMES, max_size=3), st.sampled_from("\t ;'"), st.floats(1e-9, 1e9))
def test_settings_are_read_back_as_they_were_given(name, names, separator, number):
    given = {
        "input": {"label": name, "separator": separator, "header": False, "where": {name: names}},
        "features": {"drop": names, "time": ""},
        "model": {
            "alpha": [number, 1],
            "overrides": [None],
            "members": [{"kind": "svm", "c": [1]}],
        },
        "select": {"k": [5, "all"]},
        "decision": {"costs": {name: {"b": number}}, "min_probability": None},
    }
    assert load(None, assignments(given)).model_dump() == Config(**given).model_dump()


def test_dropping_the_leaks_drops_exactly_those(hostile, page, shell):
    before, after = Result(hostile), Result(shell(page(hostile).commands["drop"]))
    assert set(before.table("leaks")["term"].to_pylist()) == set(HOSTILE_TERMS)
    old, new = (set(run.table("terms")["term"].to_pylist()) for run in (before, after))
    assert (old - new, new - old) == (set(HOSTILE_TERMS), set())
    assert after.manifest["documents"] == before.manifest["documents"] == 244


def test_the_other_steps_of_a_run_work(hostile, page, shell):
    commands = page(hostile).commands
    assert Result(shell(commands["test"])).manifest["test_documents"] > 0
    predicted = shell(commands["predict"])
    assert len(Result(predicted).table("predictions")) == 244
    checked = shell(page(predicted).commands["drift"])
    assert "verdict" in Result(checked).manifest["drift"]
    assert len(Result(shell(page(checked).commands["label"])).table("to_label")) > 0


@pytest.mark.slow
def test_the_preset_replaces_the_runs_own_classifiers(hostile, page, shell):
    blended = shell(page(hostile).commands["accurate"])
    assert "blend" in Result(blended).tables
    assert "accurate" not in page(blended).commands


@pytest.mark.slow
def test_cleaning_leads_to_a_run_with_no_copies(hostile, page, shell):
    commands = page(hostile).commands
    cleaned = shell(commands["clean"])
    assert Result(shell(page(cleaned).commands["train"])).manifest["findings"]["copies"] == 0
    assert Result(shell(commands["labels"])).manifest["clean"]["removed"]["label_error"] > 0


def test_a_classs_threshold_filters_by_that_class(hostile, page, shell):
    chart, model = page(hostile).charts["thresholds"], Result(hostile).model()
    assert [curve["name"] for curve in chart["curves"][1:]] == sorted(LABELS)
    for curve in chart["curves"][1:]:
        options = f"{curve['option']} --min-probability 0.9 --overwrite"
        filtered = shell(f"{chart['filter']} {options}")
        lines = [line for file in filtered.glob("kept/*") for line in file.read_text().splitlines()]
        assert set(model.predict([json.loads(line) for line in lines])) == {curve["name"]}
    assert Result(shell(page(filtered).commands["audit"])).manifest["documents"] == len(lines)


def test_each_command_leads_to_the_next(corpus, out, page, shell):
    texts = [f"{word} n{i}" for i, word in enumerate(["good", "bad"] * 10)]
    source, folders = corpus(text=texts, label=["a", "b"] * 10), {}
    for name in "audit", "evaluate", "train":
        getattr(textclf_spark, name)(source, folders.setdefault(name, out()), QUICK)
    for name in "audit", "evaluate":
        assert Result(shell(page(folders[name]).commands["train"])).model().predict(["bad"]) == [
            "b"
        ]
    assert "metrics" in Result(shell(page(folders["train"]).commands["evaluate"])).tables


def test_raw_mail_is_noticed_and_parsed(tmp_path, marked, page, shell):
    def message(i):
        headers = f"Received: by relay{i % 2}\nFrom: a{i}@b.c\nTo: me@b.c\nSubject: hello"
        return {"raw": f"{headers}\n\nword{i % 2} n{i}", "label": "ab"[i % 2]}

    source, folder = write_jsonl(tmp_path / "mail.jsonl", map(message, range(60))), tmp_path / "out"
    assert (
        "relay0"
        in textclf_spark.audit(source, folder, {"input": {"text": "raw"}})
        .pandas("terms")
        .term.values
    )
    parsed = shell(page(folder).commands["mail"])
    terms = Result(parsed).table("terms")["term"].to_pylist()
    assert "word0" in terms
    assert "relay0" not in terms
    assert "mail" not in page(parsed).commands | page(marked.folder).commands


def test_a_stores_steps_name_the_store(corpus, out, page, shell):
    store, texts = out(), [f"{word} n{i}" for i, word in enumerate(["good", "bad"] * 150)]
    first = textclf_spark.retrain(
        corpus(text=texts[:200], label=["a", "b"] * 100), store, "1", QUICK
    )
    commands = page(Path(first.path)).commands
    assert Result(shell(commands["predict"])).manifest["model"] == str(store)
    shell(commands["history"])
    flipped = textclf_spark.retrain(corpus(text=texts[200:], label=["b", "a"] * 50), store, "2")
    assert flipped.verdict == "rejected"
    shell(page(Path(flipped.path)).commands["force"])
    assert textclf_spark.history(store).table()["verdict"].to_pylist()[-1] == "accepted"


def test_a_run_that_does_not_record_what_it_was_given_repeats_its_settings(
    hostile, tmp_path, page, shell
):
    old = shutil.copytree(hostile, tmp_path / "old")
    manifest = json.loads((old / "manifest.json").read_bytes())
    del manifest["given_settings"]
    (old / "manifest.json").write_text(json.dumps(manifest))
    report(old)
    repeated = Result(shell(page(old).commands["test"])).manifest["settings"]
    repeated["evaluate"]["holdout"] = 0
    assert repeated == manifest["settings"]
