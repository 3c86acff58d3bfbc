"""The vectorised corpus: each document's counts of the selected terms, in place of its text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
from scipy import sparse

from textclf_spark.features.vocabulary import Vocabulary
from textclf_spark.models import held_out, settled
from textclf_spark.models.fitting import Rows
from textclf_spark.models.grid import Candidate
from textclf_spark.models.held_out import Piece, Work
from textclf_spark.models.selected import Selected
from textclf_spark.spark import analysis, platform
from textclf_spark.spark.parcels import Tables, in_lots
from textclf_spark.stats import arrays
from textclf_spark.stats.plan import Plan
from textclf_spark.stats.selection import Selection

# Candidates are fitted afresh for each lot of blocks, so lots are as large as memory allows.
_LOT_BYTES = 64 << 20


@dataclass(frozen=True)
class Contest:
    """What a task needs to make and to score blocks. It is small: the counts travel as a file."""

    plan: Plan
    grid: Sequence[Candidate]
    selections: Sequence[Selection]
    counts: platform.Shipped
    settled: bool = False
    """Whether blocks hold scores in place of counts."""

    def selected(self) -> Selected:
        return Selected.from_tables(self.plan, self.selections, self.counts.tables())

    def vectorise(self, analysed: Tables) -> Tables:
        vocabulary = Vocabulary(arrays.whole(self.counts.tables()[0]["term"]))
        for docs, found, hashes in analysis.opened(analysed):
            x = vocabulary.restrict(found, len(docs), hashes)
            block = docs.append_column("columns", arrays.per_row(x, x.indices))
            yield block.append_column("counts", arrays.per_row(x, x.data))

    def pieces(self, work: Work, blocks: Tables) -> Iterator[Piece]:
        if self.settled:
            yield from (
                piece for block in blocks for piece in settled.pieces(self.plan, work, block)
            )
            return
        selected = self.selected()
        for lot in lots(blocks):
            yield from held_out.score(selected, self.grid, work, *rows(selected, lot))

    def settle(self, work: Work, blocks: Tables) -> Tables:
        return settled.tables(self.pieces(work, blocks))


def lots(blocks: Tables) -> Iterator[list[pa.Table]]:
    return in_lots(blocks, lambda block: block.nbytes, _LOT_BYTES)


def rows(selected: Selected, lot: Sequence[pa.Table]) -> Rows:
    docs = pa.concat_tables(block.drop_columns(["columns", "counts"]) for block in lot)
    width = len(selected.counts)
    parts = [arrays.from_rows(arrays.flat(b["counts"]), b["columns"], width) for b in lot]
    return docs, sparse.csr_array(sparse.vstack(parts, "csr"))
