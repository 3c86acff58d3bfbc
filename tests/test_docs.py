"""The manual's commands run, its settings and links are valid, and its lists match the product."""

import dataclasses
import inspect
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import textclf_spark
from tests import manual
from tests.manual import PAGES, ROOT
from tests.samples import metric, rows, tagged, topical
from textclf_spark import Config, InputError, Model, cli
from textclf_spark.commands.result import Result
from textclf_spark.config import load, rule_files
from textclf_spark.config.base import parse_toml
from textclf_spark.model.explanation import Explanation

# Its command needs the changes that it makes to the source.
EXTENDING = "docs/architecture.md"
TOML_BLOCKS = [
    pytest.param(code, id=f"{page}-{number}")
    for page in PAGES
    for number, (_, code) in enumerate(manual.blocks(page, "toml"), 1)
]


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A working directory with the example settings and the sample."""
    shutil.copytree(ROOT / "conf", tmp_path / "conf")
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "scripts/make_sample.py"), run_name="__main__")


def run_examples(page):
    """Run a page's code blocks in order. A TOML block is saved if its first line names a file."""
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
@pytest.mark.parametrize(
    "page", ["docs/python.md", "docs/evaluation.md", "docs/blends.md", "docs/predicting.md"]
)
def test_the_examples_run(checkout, page):
    run_examples(page)
    assert list(Path().rglob("manifest.json"))


@pytest.fixture
def crawl(checkout):
    """The folders of the example of a quality filter."""
    tickets = pd.read_csv("data/sample/tickets.csv")
    shards = {"hq": tickets.query("label == 'billing'"), "web": tickets[:300], "crawl": tickets}
    for name, shard in shards.items():
        Path(name).mkdir()
        shard[["text"]].to_json(f"{name}/0.jsonl.gz", orient="records", lines=True)


@pytest.mark.slow
@pytest.mark.parametrize("page", ["docs/filtering.md", "docs/cleaning.md"])
def test_the_examples_that_write_rows_back_run_and_their_tables_are_listed(crawl, page):
    run_examples(page)
    result = Result(next(Path("out").glob("*/kept")).parent)
    for name in result.tables:
        for word in (name, *result.table(name).column_names):
            assert f"`{word}`" in manual.prose(page)


@pytest.mark.slow
def test_the_readme_runs_on_files_with_other_column_names(crawl):
    for name, sample in {"reviews.csv": "week-2.csv", "new.csv": "new.csv"}.items():
        content = Path("data/sample", sample).read_text()
        Path(name).write_text(content.replace("text", "review", 1).replace("label", "rating", 1))
    run_examples("README.md")
    assert len(Result("out/new").table("predictions")) == 20
    assert len(pd.read_json("out/best/kept/0.jsonl.gz", lines=True)) == 90


@pytest.mark.slow
def test_the_tutorial_gives_the_results_it_describes(checkout):
    run_examples("docs/tutorial.md")
    footer, audit = {"sent", "via", "payportal"}, Result("out/audit")
    assert footer - {"via"} <= {row["term"] for row in rows(audit, "leaks", label="billing")}
    router = Result("out/router")
    assert not footer & set(router.table("terms")["term"].to_pylist())
    assert metric(router, "micro_precision") >= 0.97
    assert 0.5 < metric(router, "coverage") < 1
    history = textclf_spark.history("out/store")
    assert history.table()["verdict"].to_pylist() == ["accepted", "accepted", "rejected"]
    assert history.version == 2


def apply_diff(diff):
    """Apply one of the manual's diffs, which only add lines."""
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
        apply_diff(diff)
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


def as_list(value):
    """Return a value as a list: a setting that takes several values also takes one by itself."""
    return list(value) if isinstance(value, list | tuple) else [value]


def assert_settings_hold(config, sections):
    for section, settings in sections.items():
        for name, value in settings.items():
            loaded = as_list(getattr(getattr(config, section), name))
            # TOML has no null, so a file spells it "none".
            spelled = ["none" if item is None else item for item in loaded]
            assert spelled == as_list(value), f"{section}.{name}"


def assert_rules_hold(rule_set, content):
    assert rule_set.default == content.get("default")
    for rule, written in zip(rule_set.rules, content.get("rule", []), strict=True):
        for key, value in written.items():
            if key != "where":
                assert as_list(getattr(rule, key)) == as_list(value), f"{key} of {rule.name}"
        assert rule.where.keys() == written.get("where", {}).keys()
        for column, condition in written.get("where", {}).items():
            pattern = rule.where[column]
            if isinstance(condition, str):
                assert pattern == condition
            else:  # Exact values, which the rule holds as a pattern.
                for value in as_list(condition):
                    assert re.search(pattern, str(value))
                    assert not re.search(pattern, f"not {value}")


def assert_toml_loads_as_written(path):
    """Load a file of settings or rules, and check that the result holds each of its values."""
    content = parse_toml(path.read_text(encoding="utf-8"))
    assert content, "the file sets nothing"
    if content.keys() & {"rule", "default"}:
        assert_rules_hold(rule_files.read(str(path), needs_default=False), content)
    else:
        assert_settings_hold(load(path), content)


def test_every_toml_block_is_found():
    fences = sum(len(re.findall("(?i)``` *toml", manual.read(page))) for page in PAGES)
    assert len(TOML_BLOCKS) == fences >= 4


@pytest.mark.parametrize("code", TOML_BLOCKS)
def test_toml_blocks_are_valid(code, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    (path := tmp_path / "block.toml").write_text(code, encoding="utf-8")
    assert_toml_loads_as_written(path)


@pytest.mark.parametrize(
    ("code", "error", "message"),
    [
        ("[select\nk = 40", ValueError, "line 1"),
        ("[select]\nkk = 40", InputError, "select.kk"),
        ("[evaluate]\nfolds = 0", InputError, "evaluate.folds"),
        ('[[rule]]\nlabel = "spam"', InputError, "needs `words`"),
        ("# k = 40", AssertionError, "sets nothing"),
        # These two load, but not as they are written.
        ('[evaluate]\nfolds = "3"', AssertionError, "evaluate.folds"),
        ('[[rule]]\nlabel = "spam"\nwords = ["free", "FREE"]', AssertionError, "words of rule 1"),
    ],
)
def test_a_bad_toml_block_is_caught(code, error, message, tmp_path):
    (path := tmp_path / "block.toml").write_text(code, encoding="utf-8")
    with pytest.raises(error, match=message):
        assert_toml_loads_as_written(path)


@pytest.mark.parametrize(
    "name", sorted(str(path.relative_to(ROOT)) for path in (ROOT / "conf").rglob("*.toml"))
)
def test_example_files_load_as_written(name, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert_toml_loads_as_written(ROOT / name)


def test_the_file_of_defaults_has_the_defaults():
    text = manual.read("conf/default.toml")
    whole = re.sub(r"^# (?=(k|metric) = )", "", text, flags=re.MULTILINE)
    assert load(parse_toml(whole)).model_dump() == Config().model_dump()


def test_the_page_of_settings_is_current():
    page = runpy.run_path(str(ROOT / "scripts/document_settings.py"))["page"]()
    assert manual.read("docs/settings.md") == page, "run scripts/document_settings.py"


def test_the_python_page_lists_what_is_public():
    def signature_of(function):
        parameters = inspect.signature(function).parameters.values()
        bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
        return f"{function.__name__}{inspect.Signature(bare)}"

    def members(cls):
        public = {name: getattr(cls, name) for name in vars(cls) if not name.startswith("_")}
        return {signature_of(item) if callable(item) else name for name, item in public.items()}

    listed = {title: manual.names(s) for title, s in manual.sections("docs/python.md").items()}
    functions = {*textclf_spark.__all__, "filter"} - {"Config", "InputError", "Model", "Result"}
    exported = {signature_of(getattr(textclf_spark, name)) for name in functions}
    assert listed["Functions"] - {"textclf_spark."} == exported
    assert listed["Model"] == members(Model)
    assert listed["Results"] == members(Result) | {"manifest", "path"}
    assert listed["Explanations"] == {field.name for field in dataclasses.fields(Explanation)}


def test_the_page_of_tables_lists_what_runs_write(corpus, out, tmp_path):
    (rules := tmp_path / "rules.toml").write_text('[[rule]]\nlabel = "c0"\nwords = "w1"')
    config = {
        "evaluate": {"folds": 2, "holdout": 0.2, "learning_curve": True, "slices": "label"},
        "model": {"alpha": 1, "overrides": str(rules), "blend": [False, True]},
        "decision": {"costs": {"c0": {"c1": 3}}},
    }
    source, small = corpus(**topical()), {"evaluate": {"folds": 2}, "model": {"alpha": 1}}
    single = textclf_spark.run(source, out(), config)
    multi = textclf_spark.run(corpus(**tagged(80)), out(), small)
    results = [single, multi, textclf_spark.predict(source, single.path, out())]
    results.append(unlabelled := textclf_spark.audit(source, out(), {"input": {"labelled": False}}))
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
    optional = {"catalog_run", "drift", "malformed_messages", "retrain", "unlabelled_documents"}
    assert manual.names(page["The manifest"]) == keys | optional | {"filter", "clean"}
    assert manual.names(page["Findings"]) == {
        *single.manifest["findings"],
        *unlabelled.manifest["findings"],
    }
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
