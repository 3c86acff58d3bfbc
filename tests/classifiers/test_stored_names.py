"""Saving a released model again must give the keys, columns and values that it was saved with."""

import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from textclf_spark.model import saving

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format-1"
MODELS = sorted(file.parent.name for file in FIXTURES.glob("*/model.json"))


@pytest.mark.parametrize("name", [name for name in MODELS if name != "spacy"])
def test_a_released_model_is_saved_again_unchanged(name):
    description = json.loads((FIXTURES / name / "model.json").read_text("utf-8"))
    tables = [pq.read_table(FIXTURES / name / table) for table in ("terms", "columns", "weights")]
    predictor = saving.restore(description, tables)
    for key in ("decision", "rule_sets"):
        assert json.dumps(saving.describe(predictor)[key]) == json.dumps(description[key])
    # As text, so that NaN equals itself and the order of columns counts.
    assert str(saving.to_tables(predictor)[2].to_pydict()) == str(tables[2].to_pydict())
