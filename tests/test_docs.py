"""The manual's commands run, its settings and links are valid, and its lists match the product."""

import dataclasses
import inspect
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import textclf_spark
from tests import manual
from tests.manual import PAGES, ROOT
from tests.samples import metric, rows, tagged, topical
from textclf_spark import Config, Model, cli
from textclf_spark.commands.result import Result
from textclf_spark.config import load, rule_files
from textclf_spark.config.base import parse_toml
from textclf_spark.model.explanation import Explanation

# Its command needs the changes that it makes to the source.
EXTENDING = "docs/architecture.md"


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A working directory with the example settings and the sample."""
    shutil.copytree(ROOT / "conf", tmp_path / "conf")
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "scripts/make_sample.py"), run_name="__main__")


def follow(page):
    """As a reader would. A TOML block is saved if its first line is a file's name."""
    variables = {}
    for language, code in manual.blocks(page, "sh", "python", "toml"):
        if language == "python":
            exec(compile(code, page, "exec"), variables)
        elif language == "sh":
            for words in manual.commands(code):
                cli.main(words)
        elif named := re.match(r"# (\S+\.toml)\n", code):
            Path(named[1]).write_text(code, encoding="utf-8")


@pytest.mark.slow
@pytest.mark.parametrize("page", ["docs/python.md", "docs/evaluation.md"])
def test_the_examples_run(checkout, page):
    follow(page)
    assert list(Path().rglob("manifest.json"))


@pytest.mark.slow
def test_the_readme_runs_on_a_readers_own_files(checkout):
    for own, sample in {"reviews.csv": "week-2.csv", "new.csv": "new.csv"}.items():
        content = Path("data/sample", sample).read_text()
        Path(own).write_text(content.replace("text", "review", 1).replace("label", "rating", 1))
    follow("README.md")
    assert len(Result("out/new").table("predictions")) == 20


@pytest.mark.slow
def test_the_tutorial_goes_as_it_says(checkout):
    follow("docs/tutorial.md")
    footer, audit = {"sent", "via", "payportal"}, Result("out/audit")
    assert footer - {"via"} <= {row["term"] for row in rows(audit, "leaks", label="billing")}
    router = Result("out/router")
    assert not footer & set(router.table("terms")["term"].to_pylist())
    assert metric(router, "micro_precision") >= 0.97
    assert 0.5 < metric(router, "coverage") < 1
    history = textclf_spark.history("out/store")
    assert history.table()["verdict"].to_pylist() == ["accepted", "accepted", "rejected"]
    assert history.version == 2


def apply(diff):
    for name, body in re.findall(r"^--- (\S+)\n((?:[ +@].*\n)+)", diff, re.MULTILINE):
        path = Path(name)
        source = path.read_text(encoding="utf-8") if path.exists() else ""
        for lines in (part.splitlines(keepends=True) for part in body.split("@@\n")):
            old = "".join(line[1:] for line in lines if line[0] == " ")
            assert source.count(old) == 1, f"{name} does not have exactly one {old}"
            source = source.replace(old, "".join(line[1:] for line in lines))
        path.write_text(source, encoding="utf-8")


@pytest.mark.slow
def test_the_extensions_work(checkout):
    shutil.copytree(ROOT / "textclf_spark", "textclf_spark")
    for _, diff in manual.blocks(EXTENDING, "diff"):
        apply(diff)
    ((_, script),) = manual.blocks(EXTENDING, "sh")
    (words,) = manual.commands(script)
    program = (
        "import textclf_spark.cli;"
        "textclf_spark.cli.main(); model = textclf_spark.Model.load('out/extended');"
        "assert model.predict(['A lost parcel?']) == ['delivery']"
    )
    subprocess.run([sys.executable, "-c", program, *words], check=True)
    result = Result("out/extended")
    assert re.match("centroid .*method=gss", result.manifest["winner"])
    assert result.manifest["warnings"] == []
    assert metric(result, "accuracy") > 0.8
    (question,) = rows(result, "terms", term="form：question")
    assert question["df"] == Path("data/sample/week-2.csv").read_text().count("?")
    for row in rows(result, "top_terms"):
        assert row["gss"] == pytest.approx((row["a"] * row["d"] - row["b"] * row["c"]) / 200**2)


@pytest.mark.parametrize("page", [page for page in PAGES if page != EXTENDING])
def test_commands_parse_and_their_settings_are_valid(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    for _, script in manual.blocks(page, "sh"):
        for name, *words in manual.commands(script):
            if "..." in words or name.startswith("-"):
                continue
            given = cli._TEXTCLF.commands[name].make_context(name, words).params
            # Other files are the reader's own.
            shipped = (given.get("config") or "").startswith("conf/")
            load(given["config"] if shipped else None, given.get("assignments", ()))


def check_toml(path):
    content = parse_toml(path.read_text(encoding="utf-8"))
    if content.keys() & {"rule", "default"}:
        rule_files.read(str(path), needs_default=False)
    else:
        load(path)


@pytest.mark.parametrize("page", PAGES)
def test_toml_blocks_are_valid(page, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    for _, code in manual.blocks(page, "toml"):
        (path := tmp_path / "block.toml").write_text(code, encoding="utf-8")
        check_toml(path)


@pytest.mark.parametrize("name", sorted(path.name for path in (ROOT / "conf").glob("*.toml")))
def test_example_files_load(name, monkeypatch):
    monkeypatch.chdir(ROOT)
    check_toml(ROOT / "conf" / name)


def test_the_file_of_defaults_has_the_defaults():
    text = manual.read("conf/default.toml")
    whole = re.sub(r"^# (?=(k|metric) = )", "", text, flags=re.MULTILINE)
    assert load(parse_toml(whole)).model_dump() == Config().model_dump()


def test_the_page_of_settings_is_current():
    page = runpy.run_path(str(ROOT / "scripts/document_settings.py"))["page"]()
    assert manual.read("docs/settings.md") == page, "run scripts/document_settings.py"


def test_the_python_page_lists_what_is_public():
    def shown(function):
        given = inspect.signature(function).parameters.values()
        bare = [own.replace(annotation=own.empty) for own in given if own.name != "self"]
        return f"{function.__name__}{inspect.Signature(bare)}"

    def members(kind):
        public = {name: getattr(kind, name) for name in vars(kind) if not name.startswith("_")}
        return {shown(own) if callable(own) else name for name, own in public.items()}

    listed = {title: manual.names(s) for title, s in manual.sections("docs/python.md").items()}
    functions = set(textclf_spark.__all__) - {"Config", "InputError", "Model", "Result"}
    exported = {shown(getattr(textclf_spark, name)) for name in functions}
    assert listed["Functions"] - {"textclf_spark."} == exported
    assert listed["Model"] == members(Model)
    assert listed["Results"] == members(Result) | {"manifest", "path"}
    assert listed["Explanations"] == {field.name for field in dataclasses.fields(Explanation)}


def test_the_page_of_tables_lists_what_runs_write(corpus, out, tmp_path):
    (rules := tmp_path / "rules.toml").write_text('[[rule]]\nlabel = "c0"\nwords = "w1"')
    config = {
        "evaluate": {"folds": 2, "holdout": 0.2, "learning_curve": True},
        "model": {"alpha": 1, "overrides": str(rules)},
        "decision": {"costs": {"c0": {"c1": 3}}},
    }
    source, small = corpus(**topical()), {"evaluate": {"folds": 2}, "model": {"alpha": 1}}
    single = textclf_spark.run(source, out(), config)
    multi = textclf_spark.run(corpus(**tagged(80)), out(), small)
    results = [single, multi, textclf_spark.predict(source, single.path, out())]
    written = {}
    for result in results:
        for name in result.tables:
            written.setdefault(name, set()).update(result.table(name).column_names)

    page = manual.sections("docs/tables.md")
    listed = {title.strip("`"): manual.names(page[title]) for title in page if title[0] == "`"}
    audit = (manual.quoted(page["Audit tables"], column) for column in (0, 1))
    for tables, columns in zip(*audit, strict=True):
        listed |= {table: set(columns) for table in tables}
    assert listed == written
    assert manual.names(page["Metric names"]) == set(single.table("metrics")["metric"].to_pylist())
    keys = {key for result in results for key in result.manifest}
    assert manual.names(page["The manifest"]) == keys | {"malformed_messages", "retrain"}
    assert manual.names(page["Findings"]) == set(single.manifest["findings"])
    saved = Path(single.path, "model").iterdir()
    assert manual.names(page["The model"]) == {path.name for path in saved}


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", manual.prose(page)):
        file, _, anchor = link.partition("#")
        target = (ROOT / page).parent / file if file else ROOT / page
        if not target.exists() or (anchor and anchor not in manual.anchors(target)):
            broken.append(link)
    assert not broken
