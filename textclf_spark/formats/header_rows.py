"""Rows of cells under a header, as CSV files and worksheets both have them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from textclf_spark.formats.files import File
from textclf_spark.formats.options import Options, loose
from textclf_spark.formats.records import Record, malformed, picker, with_constants

# A row's position, and its cells or what is wrong with it.
Row = tuple[str, list[str] | str]

HEAD_ROWS = 20  # how far down a header is looked for
_SAMPLE_ROWS = 100
_NO_HEADER = " If it has no header, set input.header = false: the columns are then 1, 2, ..."


def is_blank(cells: Sequence[str]) -> bool:
    return all(not cell or cell.isspace() for cell in cells)


def _filled(cells: Sequence[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def find_header(head: Sequence[list[str]], file: File, options: Options) -> int | None:
    """The first row that names the columns, if all above it are narrower, as titles are."""
    widest = 0
    for index, cells in enumerate(head):
        if _filled(cells) > widest and not options.missing(with_constants(cells, file)):
            return index
        widest = max(widest, _filled(cells))
    return None


def records(rows: Iterable[Row], file: File, options: Options, joiner: str) -> Iterator[Record]:
    """The records of a grid. `joiner` mends a text that has spilled into the next cells."""
    # A lone "" is how writers keep an empty text in a file of one column.
    rows = (
        row for row in rows if isinstance(row[1], str) or row[1] == [""] or not is_blank(row[1])
    )
    head = list(islice(rows, _SAMPLE_ROWS))
    cells = [[] if isinstance(row, str) else row for _, row in head]
    if not any(cells):
        yield from (malformed(file, at, str(problem), options) for at, problem in chain(head, rows))
        return
    if options.header:
        top = find_header(cells[:HEAD_ROWS], file, options)
        if top is None:
            top = max(range(len(cells[:HEAD_ROWS])), key=lambda index: _filled(cells[index]))
            if isinstance(problem := head[0][1], str):
                malformed(file, head[0][0], problem, options)
            options.require(with_constants(cells[top], file), file, _NO_HEADER)
        names, head, cells = cells[top], head[top + 1 :], cells[top + 1 :]
    else:
        names = [str(number + 1) for number in range(len(next(filter(None, cells))))]
        options.require(with_constants(names, file), file)
    layout = _Layout(names, cells, file, options, joiner)
    for position, row in chain(head, rows):
        if isinstance(row, str):
            yield malformed(file, position, row, options)
        elif layout.is_record(row):
            if isinstance(fitted := layout.fit(row), str):
                yield malformed(file, position, fitted, options)
            else:
                yield Record(file, position, layout.pick(fitted))


class _Layout:
    """How rows line up with the header."""

    def __init__(
        self, names: list[str], sample: list[list[str]], file: File, options: Options, joiner: str
    ) -> None:
        self.joiner = joiner
        self.width = len(names)
        self.named = max(index for index, name in enumerate(names) if name.strip()) + 1
        names = names[: self.named]
        self.pick = picker(names, file, options)
        self.header = list(map(loose, names)) if options.header and self.named > 1 else None
        self.longest_name = max(map(len, names))
        # Unnamed columns at the end hold a spill only if few rows reach them.
        rows = [row for row in sample if row and self.is_record(row)]
        reached = sum(not is_blank(row[self.named : self.width]) for row in rows)
        self.unnamed_is_data = reached == len(rows) > 1
        ends_with_text = any(self.named - 1 in c.matches(names) for c in options.named("text"))
        self.mends = ends_with_text and 2 * reached <= len(rows)

    def is_record(self, row: list[str]) -> bool:
        """Not so the header again, as joining files leaves it."""
        if row == [""]:
            return self.named == 1
        if self.header is None or max(map(len, row)) > self.longest_name + 8:
            return True
        return [loose(cell).strip('"') for cell in row[: self.named]] != self.header

    def fit(self, row: list[str]) -> list[str] | str:
        """One cell for each named column, or the problem."""
        if len(row) == self.named:
            return row
        if len(row) < self.named:
            return f"has {len(row)} of the {self.named} fields that the first row has"
        if not is_blank(row[self.width :]):
            return (
                f"has {len(row)} fields where the first row has {self.width} "
                "(a text that holds the separator needs quotes)"
            )
        if self.unnamed_is_data or is_blank(row[self.named :]):
            return row[: self.named]
        if not self.mends:
            return "spills into a column with no name (if it is a real column, name it)"
        end = max(index for index, cell in enumerate(row) if cell) + 1
        return [*row[: self.named - 1], self.joiner.join(row[self.named - 1 : end])]
