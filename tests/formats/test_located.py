import gzip
import tracemalloc

import pytest

from textclf_spark.config.input import Input, Limits
from textclf_spark.errors import InputError
from textclf_spark.formats.files import File
from textclf_spark.formats.input_source import locate
from textclf_spark.formats.tasks import plan_tasks, read_task
from textclf_spark.storage.location import Location


def find(source, **settings):
    return locate(source, Input(**settings), Limits(), labelled=True)


@pytest.fixture
def folder(write, tmp_path):
    write("in [1]/a.csv", "label,text\nx,a\n")
    write("in [1]/_b.jsonl", '{"label": "x", "text": "b"}')
    write("in [1]/deep/c.csv", "label,text\nx,c\n")
    write("in [1]/empty.csv", "")
    write("in [1]/README.md", "About")
    write("in [1]/.a.csv.crc", b"\xff")
    return tmp_path / "in [1]"


@pytest.mark.parametrize(
    ("names", "texts"),
    [
        ([""], "bac"),
        (["*.csv"], "a"),
        (["**/*.csv"], "ac"),
        (["d?ep"], "c"),
        (["deep", "a.csv", "*/c.csv"], "ca"),
    ],
)
def test_folders_patterns_and_lists_give_each_file_once(read, folder, names, texts):
    assert read([folder / name for name in names], "text_0") == list(texts)


def test_the_locations_are_what_was_named_or_matched(folder):
    places = find([folder / "deep", f"{folder}/a.*"]).locations
    assert places == (Location.of(folder / "deep"), Location.of(folder / "a.csv"))


def test_a_link_has_the_format_of_its_own_name(read, write, tmp_path):
    (tmp_path / "a.csv").symlink_to(write("blobs/3f2a", "label,text\nx,a\n"))
    assert read(tmp_path / "a.csv") == [("x", "a")]


def test_a_broken_link_is_refused(folder):
    (folder / "gone.csv").symlink_to(folder / "nowhere")
    with pytest.raises(InputError, match=r"gone\.csv"):
        find(folder)


def test_mistakes_are_refused_before_anything_is_read(folder, write, tmp_path):
    (tmp_path / "bare").mkdir()
    for source, settings, message in [
        (folder / "b.csv", {}, "b.csv does not exist"),
        (folder / "*.orc", {}, "matches nothing"),
        (tmp_path / "bare", {}, "input is empty"),
        ([], {}, "empty"),
        ({"text": []}, {}, "not builtins.dict"),
        (["table:a", "table:b"], {}, "Name one table"),
        (folder, {"text": "label"}, "both name"),
        (folder / "a.csv", {"keep": "url"}, r'"url" \(input.keep\).*"label", "text"'),
        (write("old.xls", b"\xd0\xcf"), {}, "Save it as .xlsx"),
        ([folder, write("x.dat", "?")], {}, "x.dat does not tell its format"),
    ]:
        with pytest.raises(InputError, match=message):
            find(source, **settings)


def test_locating_a_table_does_not_open_it():
    assert find("table:db.t").table == find("db.t", format="table").table == "db.t"


def test_tasks_are_even_and_only_columnar_files_are_cut():
    def plan(name, sizes):
        files = [
            File(Location("file", f"/{number}"), name, size, 0, name.split(".")[1])
            for number, size in enumerate(sizes)
        ]
        return [len(task) for task in plan_tasks(files)]

    assert plan("a.csv", [6_000] * 20_000) == [500] * 40
    assert plan("a.csv", [10**9, 10, 10]) == [1, 2]
    assert plan("a.parquet", [25_000_000]) == [1, 1, 1, 1]


@pytest.mark.slow
def test_a_large_gzip_is_streamed(write):
    block = gzip.compress((b"a," + b"x" * 50_000 + b"\n") * 200)
    located = find(write("a.csv.gz", gzip.compress(b"label,text\n") + block * 12))
    tracemalloc.start()
    rows = sum(len(table) for table in read_task(located.files, located.options, ()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert rows == 2_400
    assert peak < 60_000_000  # half of the text
