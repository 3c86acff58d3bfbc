"""Run each recipe of docs/input.md on a file in the shape that its source publishes."""

import json
import re
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from textclf_spark.config.base import parse_toml

PAGE = (Path(__file__).parents[2] / "docs" / "input.md").read_text(encoding="utf-8")
TABLE = re.findall(r"(?m)^\| (.+?) \| (`.+`) \|$", PAGE.split("## Recipes")[1].split("\n## ")[0])
RECIPES = {name: parse_toml("\n".join(re.findall("`(.+?)`", cell))) for name, cell in TABLE}
SINGLE = [("garden", "dig"), ("kitchen", "boil")]


def jsonl(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def hugging_face():
    features = {"label": {"names": ["garden", "kitchen"], "_type": "ClassLabel"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    table = pa.table({"text": ["dig", "boil", "test"], "label": [0, 1, -1]}, metadata=metadata)
    pq.write_table(table, stream := pa.BufferOutputStream())
    return stream.getvalue().to_pybytes()


def task(text, *choices):
    annotations = [{"result": [{"type": "choices", "value": {"choices": [c]}}]} for c in choices]
    return {"id": text, "data": {"text": text}, "annotations": annotations}


FILES = {
    "Hugging Face Parquet": ("a.parquet", hugging_face(), SINGLE),
    "Spark CSV, from `df.write.csv`": (
        "part-00000.csv",
        '"say \\"dig\\", c:\\\\",garden\nc:\\boil,kitchen\n',
        [("garden", 'say "dig", c:\\'), ("kitchen", "c:\\boil")],
    ),
    "Jigsaw": (
        "train.csv",
        "id,comment_text,toxic,threat,insult\n0a,fool,1,0,1\n0b,fine,0,0,0\n",
        [(["toxic", "insult"], "fool"), ([], "fine")],
    ),
    "GoEmotions": (
        "train.tsv",
        "yes, wow\t0,1\te1\nmeh\t27\te2\n",
        [(["0", "1"], "yes, wow"), (["27"], "meh")],
    ),
    "Label Studio JSON": (
        "a.json",
        json.dumps([task("dig", "garden"), task("boil", "kitchen"), task("to do")], indent=1),
        SINGLE,
    ),
    "doccano JSONL, one label each": (
        "all.jsonl",
        jsonl(*({"text": t, "label": [c]} for c, t in SINGLE), {"text": "to do", "label": []}),
        SINGLE,
    ),
    "doccano CSV, several labels": (
        "all.csv",
        "text,label\ndig,garden\npick,garden#kitchen\n",
        [(["garden"], "dig"), (["garden", "kitchen"], "pick")],
    ),
    "Prodigy": (
        "a.jsonl",
        jsonl(
            *({"text": t, "label": c, "answer": "accept"} for c, t in SINGLE),
            {"text": "fry", "label": "garden", "answer": "reject"},
        ),
        SINGLE,
    ),
    "spaCy": (
        "a.jsonl",
        jsonl(*({"text": t, "cats": {"garden": 0.0, "kitchen": 0.0, c: 1.0}} for c, t in SINGLE)),
        SINGLE,
    ),
    "Chat logs": (
        "a.jsonl",
        jsonl({"messages": [{"role": "user", "content": "dig"}, {"content": "ok"}], "label": "a"}),
        [("a", "dig\nok")],
    ),
    "Yelp and Amazon CSV": (
        "train.csv",
        '"1","Note\\n\\nwater"\n"2","c:\\\\new"\n',
        [("1", "Note\n\nwater"), ("2", "c:\\new")],
    ),
}


@pytest.mark.parametrize("name", sorted(RECIPES.keys() | FILES.keys()))
def test_the_recipe_reads_the_right_rows(read, write, name):
    file_name, content, expected = FILES[name]
    rows = read(write(file_name, content), "skip label text_0", **RECIPES[name])
    assert [(label, text) for skip, label, text in rows if not skip] == expected
