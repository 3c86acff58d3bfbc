import subprocess
import sys

import pytest

from tests.samples import topical
from textclf_spark.cli import main


@pytest.mark.parametrize(
    ("argv", "status", "message"),
    [
        (["--help"], 0, "evaluate"),
        (["run", "x.csv", "--out", "y", "--set", "select.kk=1"], 2, "Did you mean select.k?"),
        (["run", "x.csv"], 2, "--out"),
    ],
)
def test_help_and_mistakes_answer_without_spark(argv, status, message):
    code = "import sys; sys.modules['pyspark'] = None; from textclf_spark.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", code, *argv], capture_output=True, text=True)
    assert done.returncode == status
    assert message in (done.stderr if status else done.stdout)
    assert "Traceback" not in done.stderr


def test_the_summary_goes_to_stdout_and_the_log_to_stderr(corpus, out, capsys):
    folder = out()
    assert main(["run", str(corpus(**topical())), "--out", str(folder)]) is None
    printed, logged = capsys.readouterr()
    for part in ("300 documents", "Best of 16", "By class", "Top terms", "runs high", str(folder)):
        assert part in printed
    assert "INFO Counting terms" in logged
    assert "\x1b" not in printed + logged


def test_a_label_cannot_drive_the_terminal(corpus, out, capsys):
    data = topical()
    data["label"] = [label.replace("c0", "c\x1b[2Jx") for label in data["label"]]
    main(["run", str(corpus(**data)), "--out", str(out())])
    assert "\x1b" not in capsys.readouterr().out


def test_a_missing_column_lists_those_that_exist(corpus, out, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["run", str(corpus(body=["a"], topic=["b"])), "--out", str(out())])
    assert '"body", "topic"' in capsys.readouterr().err
