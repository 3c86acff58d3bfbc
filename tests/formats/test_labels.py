import json


def jsonl(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def labelled(*labels):
    return jsonl(*({"text": "some text", "label": label} for label in labels))


def test_label_map_renames_once_and_drops_rows(read, write):
    path = write("a.jsonl", labelled("a", " b", "c", "d", None, 1))
    rows = read(path, "label skip", label_map={"a": "b", "b": "a", "c": "", 1: "one"})
    assert rows == [
        ("b", None),
        ("a", None),
        (None, "label_map"),
        ("d", None),
        (None, "no_label"),
        ("one", None),
    ]


def test_label_map_drops_labels_from_lists_and_merges_repeats(read, write):
    path = write("a.jsonl", labelled(["a", "b", "c"], ["c"], [], None))
    rows = read(path, "label skip", label_map={"a": "b", "c": ""})
    assert rows == [(["b"], None), ([], None), ([], None), (None, "no_label")]
