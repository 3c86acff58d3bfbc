"""The `rules` table: how often each rule fired, and was right."""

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
_KEYS = ["reading", "rule", "test", "right"]


def count_rules(blocks: VectorisedCorpus) -> pa.Table:
    spec = blocks.spec
    sums = blocks.blocks.aggregate(partial(_outcomes, spec), sum_by_key)
    assert sums is not None
    count = Counter({tuple(row[key] for key in _KEYS): row["docs"] for row in sums.to_pylist()})
    table = []
    for candidate in spec.grid:
        for axis, rules in candidate.rule_sets.items():
            names = dict(enumerate(rule.name for rule in rules.rules))
            names |= {NO_RULE: DEFAULT_RULE_NAME} if axis == "rules" else {}
            for test in [False, True] if spec.plan.test_size else [False]:
                for index, name in names.items():
                    key = rule_outputs.column(rules), index, test
                    wrong, right = count[(*key, False)], count[(*key, True)]
                    where = candidate.name, name, rules.labels[index], "test" if test else "cv"
                    table.append((*where, wrong + right, right))
    return table_from_rows(table, _TYPES)


def _outcomes(spec: ScoringSpec, blocks: Tables) -> Tables:
    sets = {
        rule_outputs.column(own): own for point in spec.grid for own in point.rule_sets.values()
    }
    # With a validation split or forward folds, some documents are only ever trained on.
    held = [TEST, *(fold.held for fold in spec.plan.first_repeat)]
    for block in blocks:
        part = spec.plan.parts(block)[0]
        scored = np.isin(part, held)
        block, test = block.filter(scored), part[scored] == TEST
        truth = spec.plan.truth(block)
        for name, rules in sets.items():
            fired = block[name].to_numpy()
            given = [spec.plan.labels.index(label) if label else -1 for label in rules.labels]
            columns = pa.repeat(name, len(block)), fired, test, np.array(given)[fired] == truth
            yield pa.table([*columns, np.ones(len(block), np.int64)], names=[*_KEYS, "docs"])
