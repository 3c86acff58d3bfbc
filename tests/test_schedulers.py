"""The crontab in conf/, run as cron would run it. It needs no Java."""

import json
import re
import subprocess
import sys
from datetime import date, timedelta
from pathlib import Path

import pytest

from textclf_spark import Model

CHECKOUT = Path(__file__).parents[1]
TEXTCLF = f"""#!{sys.executable}
import sys
sys.path.insert(0, {str(CHECKOUT)!r})
from textclf_spark.cli import main
main()
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the example uses GNU date")
def test_cron_is_silent_unless_something_is_wrong(tmp_path):
    program = tmp_path / "textclf"
    program.write_text(TEXTCLF)
    program.chmod(0o755)
    crontab = (CHECKOUT / "conf/crontab").read_text()
    nightly, weekly = re.findall(r"^\d\S*(?: \S+){4} (.*)", crontab, re.MULTILINE)

    def run_job(job):
        """Return what cron would mail."""
        command = re.split(r"(?<!\\)%", job)[0].replace(r"\%", "%")
        env = {"PATH": f"{tmp_path}:/usr/bin:/bin", "DATA": str(tmp_path)}
        done = subprocess.run(command, shell=True, env=env, capture_output=True, text=True)
        return done.stdout + done.stderr

    assert "status 2" in run_job(nightly)
    for ago in range(-1, 3):  # Yesterday, in whatever time zone.
        folder = tmp_path / "labelled" / str(date.today() - timedelta(ago))
        folder.mkdir(parents=True)
        rows = (f"{word} {n},{word}\n" for word in ("plum", "zinc") for n in range(20))
        (folder / "mail.csv").write_text("text,label\n" + "".join(rows))
    assert run_job(nightly) == run_job(weekly) == ""
    assert list(Model.load(tmp_path / "store").predict(["zinc", "plum"])) == ["zinc", "plum"]
    (manifest,) = tmp_path.glob("store/versions/*/manifest.json")
    assert json.loads(manifest.read_text())["engine"] == "local"
