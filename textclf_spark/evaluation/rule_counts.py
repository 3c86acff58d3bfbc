"""Build the `rules` table: how often each hand-written rule fired, and was right."""

from collections import Counter
from functools import partial

import numpy as np
import pyarrow as pa

from textclf_spark.classifiers.rules import DEFAULT_RULE_NAME, NO_RULE
from textclf_spark.core.tables import sum_by_key, table_from_rows
from textclf_spark.corpus.fold_plan import TEST
from textclf_spark.engine.partitioning import Tables
from textclf_spark.evaluation.blocks import ScoringSpec
from textclf_spark.evaluation.vectorised import VectorisedCorpus
from textclf_spark.model import rule_outputs

_TYPES = dict.fromkeys(["candidate", "rule", "label", "split"], pa.string())
_TYPES |= dict.fromkeys(["fired", "right"], pa.int64())
_KEYS = ["rule_set", "rule", "test", "right"]


def count_rules(vectorised: VectorisedCorpus) -> pa.Table:
    spec = vectorised.spec
    sums = vectorised.blocks.aggregate(partial(_fired_rules, spec), sum_by_key)
    assert sums is not None
    count = Counter({tuple(row[key] for key in _KEYS): row["docs"] for row in sums.to_pylist()})
    rows = []
    for candidate in spec.grid:
        for axis, rules in candidate.rule_sets.items():
            names = dict(enumerate(rule.name for rule in rules.rules))
            names |= {NO_RULE: DEFAULT_RULE_NAME} if axis == "rules" else {}
            for test in [False, True] if spec.plan.test_size else [False]:
                for index, name in names.items():
                    key = rule_outputs.column_name(rules), index, test
                    wrong, right = count[(*key, False)], count[(*key, True)]
                    row = candidate.name, name, rules.labels[index], "test" if test else "cv"
                    rows.append((*row, wrong + right, right))
    return table_from_rows(rows, _TYPES)


def _fired_rules(spec: ScoringSpec, blocks: Tables) -> Tables:
    """Yield a row for each held-out document and rule set: which rule fired, and if rightly."""
    all_rules = (rules for candidate in spec.grid for rules in candidate.rule_sets.values())
    rule_sets = {rule_outputs.column_name(rules): rules for rules in all_rules}
    # With a validation split or forward folds, some documents are only ever trained on.
    held_out_parts = [TEST, *(fold.held_out for fold in spec.plan.first_repeat)]
    for block in blocks:
        part = spec.plan.parts(block)[0]
        is_held_out = np.isin(part, held_out_parts)
        block, test = block.filter(is_held_out), part[is_held_out] == TEST
        truth = spec.plan.truth(block)
        for name, rules in rule_sets.items():
            fired = block[name].to_numpy()
            labels = [spec.plan.labels.index(label) if label else -1 for label in rules.labels]
            columns = pa.repeat(name, len(block)), fired, test, np.array(labels)[fired] == truth
            yield pa.table([*columns, np.ones(len(block), np.int64)], names=[*_KEYS, "docs"])
