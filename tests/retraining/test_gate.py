import email
from collections import defaultdict
from datetime import timezone
from email.utils import parsedate_to_datetime

import pyarrow.parquet as pq
import pytest

import textclf_spark
from tests.retraining.batches import files, flipped, week, weights
from tests.samples import plain, topical
from textclf_spark import InputError
from textclf_spark.cli import main


def test_flipped_labels_are_kept_aside_unless_forced(started, add, trained, store):
    bad = flipped(week(2))
    rejected = add(2, bad)
    assert (rejected.verdict, rejected.version) == ("rejected", 1)
    assert "check the labels" in str(rejected)
    assert {"drift", "drift_classes", "drift_terms"} <= set(rejected.tables)
    assert rejected.manifest["warnings"] == []
    before = files(store)
    assert add(2, bad).verdict == "rejected"
    assert files(store) == before
    add(3)
    assert weights(store) == weights(trained([week(1), week(3)], plain()))
    assert add(2, bad, force=True).verdict == "accepted"
    assert weights(store) == weights(trained([week(1), week(3), bad], plain()))


def test_a_worse_challenger_is_rejected_with_its_settings(started, add, store):
    before = weights(store)
    rejected = add(2, config={"select": {"k": 1}})
    assert rejected.verdict == "rejected"
    assert "worse by more than retrain.margin" in str(rejected)
    assert weights(store) == before
    assert len(list(store.glob("versions/*"))) == 1
    assert "k=all" in add(3).manifest["winner"]
    assert add(4, config={"select": {"k": 1}, "retrain": {"margin": 1}}).verdict == "accepted"


def test_the_gate_compares_expected_cost_if_costs_are_given(add):
    add(1, config=plain(decision={"costs": {"c0": {"c1": 9}}}))
    assert add(2).manifest["retrain"]["duel"]["metric"] == "expected_cost"


@pytest.mark.slow
def test_a_third_class_can_follow_a_rule_for_two(add, store):
    add(1, week(1, 2000, shares=(0.5, 0.5), signal=0.2), plain(decision={"min_probability": 0.4}))
    assert add(2, week(2, 60)).model().predict(["w55 w56 w57 w58 w59 w60 w61 w62"]) == ["c2"]


def test_the_latest_part_is_held_out_without_copies_of_what_was_learned(add):
    add(1, week(1) | {"day": list(range(200))}, plain(input={"time": "day"}))
    data = week(2, 100) | {"day": list(range(300, 200, -1))}
    # Of the 30 latest, five are in the store and three come earlier in the batch.
    for key in ("text", "label"):
        data[key][:8] = week(1)[key][:5] + data[key][-3:]
    assert add(2, data).manifest["retrain"]["duel"]["documents"] == 22


def test_tiny_and_one_class_batches_are_ordinary(started, add):
    for number, size in enumerate([1, 2, 5, 100], 2):
        assert add(number, week(number, size, shares=(0, 0, 1))).verdict == "accepted"


@pytest.mark.slow
def test_a_window_of_one_class_is_rejected(started, add):
    batch, config = week(2, shares=(1,)), {"retrain": {"window": 1}}
    assert "holds only one class" in str(add(2, batch, config))
    with pytest.raises(InputError, match="Widen it"):
        add(2, batch, config, force=True)


def test_exit_status(started, corpus, store, capsys):
    argv = ["retrain", str(corpus(**flipped(week(2)))), "--store", str(store), "--batch", "b"]
    assert main(argv) is None
    assert 'Batch "b": rejected. The current version is 1.' in capsys.readouterr().out
    with pytest.raises(SystemExit, match="3"):
        main([*argv, "--fail-on-reject"])
    assert main([*argv, "--fail-on-reject", "--force"]) is None


def _weeks(corpora):
    """The mail of 2002 by week. All before 22 July is the first batch."""
    weeks = defaultdict(lambda: defaultdict(list))
    for row in pq.read_table(corpora / "spamassassin.parquet").to_pylist():
        try:
            sent = parsedate_to_datetime(str(email.message_from_string(row["text"])["Date"]))
        except ValueError:
            continue
        sent = sent if sent.tzinfo else sent.replace(tzinfo=timezone.utc)
        if sent.isocalendar().year == 2002:
            for key, value in (row | {"sent": sent.timestamp()}).items():
                weeks[max(sent.isocalendar().week, 29)][key].append(value)
    return sorted(weeks.items())


@pytest.mark.slow
def test_a_weekly_replay_of_real_mail(add, corpora, store):
    (number, first), *weeks = _weeks(corpora)
    config = {"input": {"time": "sent"}, "features": {"max_n": 1}, "select": {"k": 10_000}}
    add(number, first, config)
    large, tiny = [], []
    for number, batch in weeks:
        labels = [{"ham": "spam", "spam": "ham"}[label] for label in batch["label"]]
        if (bad := add(f"{number} flipped", batch | {"label": labels}).verdict) == "accepted":
            textclf_spark.rollback(store)
        (large if len(labels) >= 50 else tiny).append((add(number, batch).verdict, bad))
    assert large == [("accepted", "rejected")] * 14
    # These have one to six messages. Where the model errs on most, flipped labels look right.
    assert len(tiny) == 5
    assert sum(clean == "rejected" for clean, _ in tiny) <= 2


def relabelled(data, labels):
    return data | {"label": labels}


BAD_EXPORTS = {
    "exported as codes": lambda data: relabelled(data, [label[1] for label in data["label"]]),
    '"C-c0" like "c0"': lambda data: relabelled(data, [f"C-{label}" for label in data["label"]]),
    "labels are the ids": lambda data: relabelled(data, data["id"]),
    "seem swapped": lambda data: data | {"text": data["label"], "label": data["text"]},
    "texts are empty": lambda data: data | {"text": [""] * len(data["id"])},
    "the right column": lambda data: data | {"text": [f"x{n}" for n in range(len(data["id"]))]},
}


@pytest.mark.slow
def test_a_batch_that_cannot_be_tested_is_rejected_with_the_likely_cause(started, add):
    for number, (cause, damage) in enumerate(BAD_EXPORTS.items(), 2):
        outcome = add(number, damage(week(number, 60)))
        assert (outcome.verdict, cause in str(outcome)) == ("rejected", True), str(outcome)
    assert add(7, damage(week(7, 60)), force=True).verdict == "accepted"
    codes = {"input": {"label_map": {"0": "c0", "1": "c1", "2": "c2"}}}
    assert add(2, BAD_EXPORTS["exported as codes"](week(2, 60)), codes).verdict == "accepted"


@pytest.mark.slow
def test_a_new_class_passes_and_an_old_one_under_a_new_name_does_not(add):
    add(1, topical(300, (0.5, 0.5), 0.5, seed=1), plain())
    again = topical(200, (0.5, 0.5), 0.5, seed=2)
    renamed = relabelled(again, [label.replace("c1", "other") for label in again["label"]])
    assert '"other" like "c1"' in str(add(2, renamed))
    assert add(3, topical(200, (0, 0, 1), 0.5, seed=3)).verdict == "accepted"


@pytest.mark.slow
def test_small_losses_cannot_add_up(add):
    add(1, week(1, 3000, signal=0.3), plain(retrain={"margin": 0.05}))
    for number, k in enumerate([70, 55, 45, 37, 30, 25, 20, 16, 13, 10], 2):
        outcome = add(number, week(number, 3, signal=1), {"select": {"k": k}})
        if outcome.verdict == "rejected":
            break
    earlier = outcome.manifest["retrain"]["earlier"]
    assert "The losses add up" in str(outcome)
    assert (
        earlier["current"] - earlier["challenger"] < 0.05 < earlier["best"] - earlier["challenger"]
    )


def test_a_placeholder_for_every_label_is_rejected(add, started):
    texts = [text.replace("week2", "week1") for text in week(2)["text"]]
    outcome = add(2, week(2) | {"text": texts, "label": ["unknown"] * 200})
    assert outcome.verdict == "rejected"
    assert "a mix of the old classes" in outcome.reasons[-1]


def test_a_few_documents_with_codes_for_labels_are_rejected(add, started):
    outcome = add(2, week(2, 6) | {"label": list("012012")})
    assert outcome.verdict == "rejected"
    assert "exported as codes" in str(outcome)


def test_a_few_earlier_documents_are_no_evidence_of_renaming(add):
    add(1, week(1, 60), plain(evaluate={"folds": 2}))
    data = week(2, 180)
    texts = [t for t, label in zip(data["text"], data["label"], strict=True) if label == "c0"]
    related = {
        "text": [text.replace("week2", "week1") for text in texts],
        "label": ["d"] * len(texts),
    }
    assert add(2, related).verdict == "accepted"
