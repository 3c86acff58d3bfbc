"""Ambiguous input, where a silent guess could be wrong."""

import pytest

from textclf_spark import InputError


def test_the_labels_are_not_text_under_another_spelling(read, write):
    with pytest.raises(InputError, match='both name "label"'):
        read(write("a.csv", "text,label\nfine,pos\n"), text=["text", "Label"])
    both = write("b.csv", "Label,label\nfine,pos\n")
    assert read(both, text="Label") == [("pos", "fine")]


@pytest.mark.parametrize("cell", ["a,b", "a; b", "a|b", "[a, b]"])
def test_several_labels_in_one_cell_are_not_one_class(read, write, corpus, cell):
    files = write("a.csv", f'text,label\nx,"{cell}"\n'), corpus(text=["x"], label=[cell])
    for file in files:
        with pytest.raises(InputError, match="one label or several"):
            read(file, multilabel=True)
        assert read(file, "label", multilabel=True, exact_labels=True) == [[cell]]


@pytest.mark.parametrize(
    ("broken", "after"),
    [
        ('pos,"a "b" c\nThanks, Bob\nbye"\n', []),
        ('pos,"Hi\na "b" c\nThanks, Bob\nbye"\n', []),
        ('pos,"never closed\nneg,plain\nneg,"quoted"\nneg,12"\n', ["plain", "quoted", '12"']),
    ],
)
def test_a_skipped_record_takes_its_own_lines_and_no_others(read, write, broken, after):
    file = write("a.csv", f"label,text\nneg,first\n{broken}neg,last\n")
    assert read(file, "text_0", on_error="skip") == ["first", None, *after, "last"]


def test_nested_files_are_not_always_a_document_each(read, write, tmp_path):
    for part in "12":
        write(f"fast/{part}/train", "__label__a one\n__label__b two\n")
        write(f"hive/day={part}/000000_0", "a,one\nb,two\n")
    assert read(tmp_path / "fast") == [("a", "one"), ("b", "two")] * 2
    with pytest.raises(InputError, match=r"Set input\.format"):
        read(tmp_path / "hive")


def test_a_class_called_license_is_not_dropped(read, write, tmp_path):
    files = [write(f"lines/{name}.txt", "one\n") for name in ("billing", "license")]
    with pytest.raises(InputError, match="a class or a notice"):
        read(tmp_path / "lines", format="lines")
    assert read(files, "label", format="lines") == ["billing", "license"]


@pytest.mark.parametrize("settings", [{"format": "email"}, {"email": "text"}])
def test_maildir_folders_are_not_hidden(read, write, tmp_path, settings):
    for folder in (".Junk", ".Work"):
        write(f"mail/{folder}/cur/1", "Subject: hello\n\nbody\n")
        write(f"mail/{folder}/dovecot.index", "not mail")
    assert read(tmp_path / "mail", "label", **settings) == [".Junk", ".Work"]


@pytest.mark.parametrize("hidden", [".trash", "_temporary"])
@pytest.mark.parametrize("settings", [{}, {"email": "text"}])
def test_a_folder_called_new_does_not_expose_hidden_files(read, write, tmp_path, hidden, settings):
    write("data/new/a.csv", "text,label\nkept,x\n")
    write(f"data/{hidden}/new/a.csv", "text,label\nthrown away,y\n")
    assert read(tmp_path / "data", "label", **settings) == ["x"]
