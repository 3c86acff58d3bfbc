"""Turn rows of cells, from a CSV file or a worksheet, into records by finding their header."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from textclf_spark.errors import listed
from textclf_spark.formats.files import File
from textclf_spark.formats.options import Options
from textclf_spark.formats.paths import normalise_name
from textclf_spark.formats.records import Record, malformed_record, row_selector, with_path_columns

Row = tuple[object, list[str] | str]  # a position ("line 7"), and the cells or an error message
HEADER_SEARCH_ROWS = 20
_SAMPLE_ROWS = 100
_NO_HEADER_HINT = " If it has no header, set input.header = false: the columns are then 1, 2, ..."


def is_blank(cells: Sequence[str]) -> bool:
    return all(not cell or cell.isspace() for cell in cells)


def _count_filled(cells: Sequence[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def find_header(head: Sequence[list[str]], file: File, options: Options) -> int | None:
    """Return the index of the first row that names the columns and is wider than those above."""
    widest = 0
    for index, cells in enumerate(head):
        width = _count_filled(cells)
        if width > widest and not options.missing_columns(with_path_columns(cells, file)):
            return index
        widest = max(widest, width)
    return None


def to_records(rows: Iterable[Row], file: File, options: Options, joiner: str) -> Iterator[Record]:
    """Yield the records below the header. `joiner` rejoins text that spilled into later cells."""
    # Drop blank rows, except a lone "": in a file of one column, that is an empty text.
    rows = (
        row for row in rows if isinstance(row[1], str) or row[1] == [""] or not is_blank(row[1])
    )
    head = list(islice(rows, _SAMPLE_ROWS))
    cells = [[] if isinstance(row, str) else row for _, row in head]
    if not any(cells):
        for position, error in chain(head, rows):
            yield malformed_record(file, position, str(error), options)
        return
    if options.header:
        header = find_header(cells[:HEADER_SEARCH_ROWS], file, options)
        if header is None:
            # Report a broken first row, or else the columns that the widest row lacks.
            widths = [_count_filled(row) for row in cells[:HEADER_SEARCH_ROWS]]
            header = widths.index(max(widths))
            if isinstance(problem := head[0][1], str):
                malformed_record(file, head[0][0], problem, options)
            hint = _missing_column_hint(cells[header], cells[header + 1 :], options)
            options.require(with_path_columns(cells[header], file), file, hint)
        names, head, cells = cells[header], head[header + 1 :], cells[header + 1 :]
    else:
        names = [str(number + 1) for number in range(len(next(filter(None, cells))))]
        options.require(with_path_columns(names, file), file)
    layout = _HeaderLayout(names, cells, file, options, joiner)
    for position, row in chain(head, rows):
        if isinstance(row, str):
            yield malformed_record(file, position, row, options)
        elif layout.is_record(row):
            if isinstance(aligned := layout.align(row), str):
                yield malformed_record(file, position, aligned, options)
            else:
                yield Record(file, position, layout.select(aligned))


def _missing_column_hint(names: list[str], rows: list[list[str]], options: Options) -> str:
    """Suggest that there is no header, unless the first row names some of the columns."""
    if not any(column.matches(names) for column in options.columns if not column.name.isdigit()):
        return _NO_HEADER_HINT
    values = zip(*(row for row in rows if len(row) == len(names)), strict=True)
    flags = [name for name, cells in zip(names, values, strict=False) if set(cells) <= {"0", "1"}]
    if len(flags) > 1 and "label" in (column.role for column in options.missing_columns(names)):
        return f" If the 0/1 columns are the classes, set input.label = [{listed(flags, 99)}]."
    return ""


class _HeaderLayout:
    """The header's columns, and the rules that align a row of another width with them."""

    def __init__(
        self, names: list[str], sample: list[list[str]], file: File, options: Options, joiner: str
    ) -> None:
        self.joiner = joiner
        self.width = len(names)
        self.n_named = max(index for index, name in enumerate(names) if name.strip()) + 1
        names = names[: self.n_named]
        self.select = row_selector(names, file, options)
        can_repeat = options.header and self.n_named > 1
        self.header = list(map(normalise_name, names)) if can_repeat else None
        self.longest_name = max(map(len, names))
        # Trailing unnamed columns are data if all rows fill them, and spilled text if few do.
        rows = [row for row in sample if row and self.is_record(row)]
        n_overflowing = sum(not is_blank(row[self.n_named : self.width]) for row in rows)
        self.unnamed_is_data = n_overflowing == len(rows) > 1
        ends_with_text = any(
            self.n_named - 1 in c.matches(names) for c in options.columns_for("text")
        )
        self.rejoins_spills = ends_with_text and 2 * n_overflowing <= len(rows)

    def is_record(self, row: list[str]) -> bool:
        """Return False for an empty row, or a repeated header as concatenated files have."""
        if row == [""]:
            return self.n_named == 1
        if self.header is None or max(map(len, row)) > self.longest_name + 8:
            return True
        return [normalise_name(cell).strip('"') for cell in row[: self.n_named]] != self.header

    def align(self, row: list[str]) -> list[str] | str:
        """Return one cell for each named column, or an error message."""
        if len(row) == self.n_named:
            return row
        if len(row) < self.n_named:
            return f"has {len(row)} of the {self.n_named} fields that the first row has"
        if not is_blank(row[self.width :]):
            return (
                f"has {len(row)} fields where the first row has {self.width} "
                "(a text that holds the separator needs quotes)"
            )
        if self.unnamed_is_data or is_blank(row[self.n_named :]):
            return row[: self.n_named]
        if not self.rejoins_spills:
            return "spills into a column with no name (if it is a real column, name it)"
        end = max(index for index, cell in enumerate(row) if cell) + 1
        return [*row[: self.n_named - 1], self.joiner.join(row[self.n_named - 1 : end])]
