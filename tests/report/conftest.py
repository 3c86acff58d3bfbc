import json
import random
import re
import subprocess
from html import unescape
from html.parser import HTMLParser
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import textclf_spark
from textclf_spark.cli import main

LABELS = ["<script>window.hit=1</script>", "<b>$x^2$</b> &amp; %{x} {{7*7}}", "酒店"]
TERMS = ["</script><script>window.hit=2</script>", "<img/src=x/onerror=window.hit=3>", "<!--差"]
SENTENCE = "<script>window.hit=4</script> quoted from a private letter"


class Page(HTMLParser):
    """A report as a browser would parse it, before any script runs."""

    def __init__(self, folder):
        super().__init__()
        self.source = (folder / "report.html").read_text("utf-8")
        self.tags, self.cards, self._texts, self._card = [], {}, [], None
        self.feed(self.source)
        self.text = " ".join(self._texts)
        data = re.search(r'id="charts">(.*?)</script>', self.source)
        self.charts = json.loads(data[1])
        steps = re.findall(r'id="step-(.*?)".*?<code>(.*?)</code>', self.source, re.DOTALL)
        self.commands = {key: unescape(command) for key, command in steps}

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag == "article":
            self._card = self.cards.setdefault(dict(attributes).get("id"), [])

    def handle_endtag(self, tag):
        if tag == "article":
            self._card = None

    def handle_data(self, data):
        if data.strip() and self.lasttag not in ("script", "style"):
            self._texts.append(data.strip())
            if self._card is not None:
                self._card.append(data.strip())


@pytest.fixture(scope="session")
def page():
    return Page


@pytest.fixture
def shell(tmp_path):
    """A function that has bash read a command, runs it, and returns the folder of its --out."""

    def run(command):
        script = f"textclf() {{ printf '%s\\0' \"$@\"; }}\n{command}"
        done = subprocess.run(["bash"], input=script.encode(), capture_output=True, cwd=tmp_path)
        assert (done.returncode, done.stderr) == (0, b"")
        assert not (tmp_path / "hit").exists()
        words = done.stdout.decode().split("\0")[:-1]
        main(words)
        return Path(words[words.index("--out") + 1]) if "--out" in words else None

    return run


class Marked:
    """A run over a corpus with markup in its labels, its terms and its texts."""

    labels, terms, sentence = LABELS, TERMS, SENTENCE

    def __init__(self, folder):
        rng, rows = random.Random(0), []
        for i in range(360):
            label = i % 3
            words = [f"w{rng.randrange(60)}" for _ in range(8)]
            words += [TERMS[label]] * (i % 10 != 0) + [f"own{label}{rng.randrange(3)}"]
            rows.append((" ".join(words), LABELS[label]))
        rows += [(f"{SENTENCE} {TERMS[0]} own00 own01", LABELS[1])] * 2
        self.text, self.label = map(list, zip(*rows, strict=True))
        self.corpus, self.folder = folder / "corpus.parquet", folder / "out"
        pq.write_table(pa.table({"text": self.text, "label": self.label}), self.corpus)
        self.config = {
            "features": {"tokenizer": "whitespace", "max_n": 1},
            "select": {"method": ["chi2", "df"], "k": [5, "all"]},
            "model": {"kind": "multinomial", "alpha": 1},
            "evaluate": {"folds": 3, "learning_curve": True},
        }
        self.result = textclf_spark.run(self.corpus, self.folder, self.config)


@pytest.fixture(scope="session")
def marked(tmp_path_factory):
    return Marked(tmp_path_factory.mktemp("marked"))
