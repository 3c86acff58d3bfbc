import json
import shutil
from pathlib import Path

import pytest

import textclf_spark
from tests.retraining import faults
from tests.retraining.batches import (
    files,
    files_holding,
    flipped,
    joined,
    part,
    watch_tokenising,
    week,
    weights,
)
from tests.retraining.test_fault_tolerance import copies
from tests.samples import plain, rows
from textclf_spark import InputError, forget, history, prune, rollback
from textclf_spark.cli import main
from textclf_spark.retraining.erasure_request import ErasureRequest

CONFIG = plain(input={"keep": "customer"}, evaluate={"folds": 2})
PERSON = {
    "id": [f"ticket-zq{number}" for number in range(12)],
    "text": [f"w1 w2 zebediah quillfeather w{number}" for number in range(12)],
    "label": ["c0"] * 12,
    "customer": ["cust-7731"] * 12,
}
SECRETS = "zebediah", "quillfeather", "ticket-zq", "cust-7731"


def others(number, size=120):
    return week(number, size) | {"customer": [f"other-{row}" for row in range(size)]}


def traces(store):
    return {secret: found for secret in SECRETS if (found := files_holding(store, secret))}


def test_erasure_leaves_no_trace_and_lasts(add, trained, store, monkeypatch, capsys):
    add(1, others(1), CONFIG), add(2, joined(others(2), PERSON))
    before, argv = files(store), ["forget", "--store", str(store), "--where", "customer=cust-7731"]
    assert len(traces(store)) == len(SECRETS)
    main([*argv, "--dry-run"])
    assert "forgotten batch: 2." in capsys.readouterr().out
    assert files(store) == before
    with monkeypatch.context() as patch:
        seen = watch_tokenising(patch)
        main(argv)
    assert seen == set(PERSON["text"])
    assert traces(store) == {}
    assert [version["version"] for version in rows(history(store), "versions")] == [1, 3]
    assert weights(store) == weights(trained([others(1), others(2)], plain()))
    export = add("export", joined(others(1), others(2), PERSON), force=True)
    assert (export.verdict, export.rows["erased"]) == ("unchanged", 12)


@pytest.mark.slow
def test_erasure_reaches_old_editions_rejections_and_reports(add, trained, store, tmp_path):
    add(1, joined(others(1), PERSON), CONFIG | {"retrain": {"window": 2}})
    add("fix", flipped(part(PERSON, [0])), force=True)
    swapped = joined(PERSON, others(8))
    swapped |= {"text": swapped["label"], "label": swapped["text"]}
    assert add("swapped", swapped).verdict == add("bad", flipped(others(9))).verdict == "rejected"
    assert add("ids", PERSON | {"label": PERSON["id"]}).verdict == "rejected"
    add(2, others(2)), add(3, joined(others(3), PERSON, PERSON), force=True)
    (ids := tmp_path / "ids.txt").write_text("\n".join([*PERSON["id"], "nobody"]))
    outcome = forget(store, ids=ids)
    assert (outcome.verdict, outcome.version) == ("erased", 4)
    assert "1 of the 13 values given match no document" in str(outcome)
    assert traces(store) == {}
    assert Path(outcome.path, "report.html").exists()
    without_ids = joined(PERSON, others(4))
    del without_ids["id"]
    assert add(4, without_ids, {"retrain": {"window": 0}}).rows["erased"] == 12
    assert traces(store) == {}
    assert weights(store) == weights(trained([others(n) for n in (1, 2, 3, 4)], plain()))


@pytest.mark.slow
@pytest.mark.parametrize("window", [0, 2])
def test_a_forgotten_batch_leaves_no_trace_once_pruned(add, store, window):
    add(1, others(1), CONFIG | {"retrain": {"window": window}})
    add("person", PERSON, force=True), add(2, others(2)), add(3, others(3))
    add("bad", flipped(others(9)))
    forget(store, "person")
    assert traces(store)
    prune(store, 1)
    assert traces(store) == {}


@pytest.mark.slow
def test_erasure_survives_a_kill(add, trained, store):
    old = weights(add(1, joined(others(1, 30), PERSON), CONFIG).path)
    new = weights(trained([others(1, 30)], plain()))
    argv, seen = ["forget", "--store", str(store), "--where", "customer=cust-7731"], set()
    for number in copies(store):
        if not faults.killed(argv, number):
            break
        seen.add([old, new].index(weights(store)))
        main(argv)
        assert (weights(store), traces(store)) == (new, {}), number
    assert seen == {0, 1}


@pytest.mark.parametrize(
    "content",
    [
        b"a 1\r\n b,2 \r\n\r\n",
        '\ufeffID\n"a 1"\n"b,2"'.encode(),
        "a 1\nb,2\n".encode("utf-16"),
        b'name,id\nx,a 1\ny,"b,2"\n',
        b"id;name\na 1;x\nb,2;y\n",
    ],
)
def test_files_of_ids_as_people_save_them(tmp_path, content):
    (tmp_path / "ids").write_bytes(content)
    assert ErasureRequest.of_ids(tmp_path / "ids", "id").values == ["a 1", "b,2"]


def test_what_cannot_be_erased_is_refused(add, store):
    add(1, week(1, 20), plain())
    before = files(store)
    for options, message in [
        ({}, "one of --batch, --ids and --where"),
        ({"where": "customer"}, "COLUMN=VALUE"),
        ({"where": "customer=7"}, 'never kept the column "customer" for "1"'),
        ({"ids": store / "none"}, "does not exist"),
        ({"ids": []}, "no ids"),
        ({"ids": week(1, 20)["id"]}, "too few classes"),
    ]:
        with pytest.raises(InputError, match=message):
            forget(store, **options)
    assert files(store) == before


@pytest.mark.slow
def test_a_store_of_the_first_release_takes_every_operation(add, trained, store):
    fixture = Path(__file__).parents[1] / "fixtures" / "format-1"
    expected = json.loads((fixture / "expected.json").read_text())
    first, second, config = expected["batches"]["1"], expected["batches"]["2"], expected["config"]
    shutil.copytree(fixture / "store", store)
    with pytest.raises(InputError, match='never kept the column "customer"'):
        forget(store, where={"customer": 7})
    fix = flipped(part(first, [0]))
    assert add("fix", joined(fix, second)).rows == {"new": 0, "unchanged": 60, "corrected": 1}
    rollback(store), add("fix", joined(fix, second), force=True)
    forget(store, ids=second["id"][:5])
    assert not files_holding(store, second["id"][0])
    merge = {"input": {"label_map": {"c2": "c1"}}}
    assert add("2", part(second, slice(0, 50)), merge, replace=True).verdict == "accepted"
    remaining = [fix, part(first, slice(1, None)), part(second, slice(5, 50))]
    assert weights(store) == weights(trained(remaining, config | merge))


@pytest.mark.slow
def test_on_spark(spark, corpus, add, store, out):
    first = joined(others(1), PERSON)
    textclf_spark.retrain(corpus(**first), store, "1", CONFIG, engine="local")
    fixed = joined(flipped(part(first, [0])), part(others(1), slice(1, None)))
    outcome = add(2, joined(fixed, PERSON, others(2, 40)))
    assert outcome.rows == {"new": 40, "unchanged": 131, "corrected": 1}
    assert forget(store, where="customer=cust-7731").manifest["engine"] == "spark"
    assert traces(store) == {}
    whole = textclf_spark.train(
        corpus(**joined(fixed, others(2, 40))), out(), CONFIG, engine="local"
    )
    assert weights(store) == weights(whole.path)


@pytest.mark.parametrize("content", [b"Ticket,name\r\n7,x\r\n", b"7;\n8;\n", b"7,8\n"])
def test_a_table_with_no_column_of_ids_is_refused(tmp_path, content):
    (tmp_path / "ids").write_bytes(content)
    with pytest.raises(InputError, match='none is named "id"'):
        ErasureRequest.of_ids(tmp_path / "ids", "id")


def test_values_match_as_numbers_and_as_items_of_lists(add, store):
    data = week(1, 30) | {
        "customer": ["1042", "1042.0", "01042", "1042.5", "[x", *["7"] * 25],
        "emails": [["a@x.org", "b@x.org"], ["b@x.org"], *[[]] * 28],
    }
    add(1, data, plain(input={"keep": ["customer", "emails"]}, evaluate={"folds": 2}))
    for where, expected in [
        ("customer=1042", 2),
        ("customer=1042.0", 2),
        ({"customer": [1042, "[x"]}, 3),
        ("emails=b@x.org", 2),
    ]:
        assert forget(store, where=where, dry_run=True).rows["erased"] == expected, where


def test_other_white_space_does_not_bring_erased_documents_back(add, store):
    add(1, joined(others(1, 30), PERSON), CONFIG)
    forget(store, ids=PERSON["id"])
    wrapped = PERSON | {"text": [text.replace(" ", "\n") + " " for text in PERSON["text"]]}
    assert add(2, wrapped, force=True).rows["erased"] == 12
    assert traces(store) == {}
    renumbered = add(3, wrapped | {"id": list("abcdefghijkl")}, force=True)
    assert "12 rows with the text of an erased document" in str(renumbered.manifest["warnings"])
