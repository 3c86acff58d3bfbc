"""The manual's page of errors quotes what the commands really say."""

import pytest

from tests import manual
from textclf_spark.cli import main

ROWS = "".join(f"good film {n},pos\nbad film {n},neg\n" for n in range(30))
GOOD = f"text,label\n{ROWS}"
# By quoted message: a file's content, the command that fails on it, and a remedy's arguments.
CASES = {
    "has no column": (f"review,label\n{ROWS}", "audit", "--set input.text=review"),
    "is not utf-8 text": (f"{GOOD}café,pos\n", "audit", "--set input.encoding=cp1252"),
    "fields where the first row has": (f"{GOOD}a, b,pos\n", "audit", "--set input.on_error=skip"),
    "have only one class": (GOOD.replace("neg", "pos"), "run", None),
    "Cannot make 5 folds": ("text,label\na b,x\nc d,y\n", "run", None),
    "There is no setting": (GOOD, "run --set model.alfa=1", None),
    "holds a finished run": (GOOD, "audit", "--overwrite"),
    "There is no model at": (GOOD, "predict --model missing", None),
}


def quoted(section):
    return manual.names(manual.sections("docs/errors.md")[section])


def test_every_error_of_input_has_a_case():
    assert quoted("Input and settings") == set(CASES)


@pytest.mark.parametrize("message", CASES)
def test_the_message_is_given_and_its_remedy_works(message, tmp_path, monkeypatch, capsys):
    content, command, remedy = CASES[message]
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data.csv").write_bytes(content.encode("cp1252"))
    words = [*command.split(), "data.csv", "--out", "out"]
    if remedy == "--overwrite":
        main(words)
    with pytest.raises(SystemExit, match="2"):
        main(words)
    assert message in capsys.readouterr().err
    if remedy:
        main([*words, *remedy.split()])
        assert (tmp_path / "out/manifest.json").exists()


def test_the_source_has_each_message_about_the_machine():
    source = "".join(path.read_text() for path in manual.ROOT.glob("textclf_spark/**/*.py"))
    messages = quoted("The machine and the cluster")
    assert messages
    assert [message for message in messages if message not in source] == []
