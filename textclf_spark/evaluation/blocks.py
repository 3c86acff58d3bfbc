"""The vectorised corpus: each document's counts of the selected terms, in place of its text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
from scipy import sparse

from textclf_spark.core import arrays
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.counting import analysis
from textclf_spark.engine.base import Broadcast
from textclf_spark.engine.partitioning import Tables, chunk_by_size
from textclf_spark.evaluation import cached_scores, held_out
from textclf_spark.evaluation.held_out import CandidatesByFold, HeldOutScores
from textclf_spark.features.vocabulary import Vocabulary
from textclf_spark.model.fitting import Rows
from textclf_spark.model.grid import Candidate
from textclf_spark.selection.filters import Selection
from textclf_spark.selection.selected import SelectedTerms

# Candidates are fitted afresh for each lot of blocks, so lots are as large as memory allows.
_LOT_BYTES = 64 << 20


@dataclass(frozen=True)
class ScoringSpec:
    """What a task needs to make and to score blocks. It is small: the counts travel as a file."""

    plan: FoldPlan
    grid: Sequence[Candidate]
    selections: Sequence[Selection]
    counts: Broadcast
    settled: bool = False
    """Whether blocks hold scores in place of counts."""

    def selected(self) -> SelectedTerms:
        return SelectedTerms.from_tables(self.plan, self.selections, self.counts.tables())

    def vectorise(self, analysed: Tables) -> Tables:
        vocabulary = Vocabulary(arrays.as_array(self.counts.tables()[0]["term"]))
        for docs, found, hashes in analysis.opened(analysed):
            x = vocabulary.count_matrix(found, len(docs), hashes)
            block = docs.append_column("columns", arrays.csr_to_lists(x, x.indices))
            yield block.append_column("counts", arrays.csr_to_lists(x, x.data))

    def pieces(self, work: CandidatesByFold, blocks: Tables) -> Iterator[HeldOutScores]:
        if self.settled:
            yield from (
                piece for block in blocks for piece in cached_scores.pieces(self.plan, work, block)
            )
            return
        selected = self.selected()
        for lot in lots(blocks):
            yield from held_out.score(selected, self.grid, work, *rows(selected, lot))

    def settle(self, work: CandidatesByFold, blocks: Tables) -> Tables:
        return cached_scores.tables(self.pieces(work, blocks))


def lots(blocks: Tables) -> Iterator[list[pa.Table]]:
    return chunk_by_size(blocks, lambda block: block.nbytes, _LOT_BYTES)


def rows(selected: SelectedTerms, lot: Sequence[pa.Table]) -> Rows:
    docs = pa.concat_tables(block.drop_columns(["columns", "counts"]) for block in lot)
    width = len(selected.counts)
    parts = [arrays.lists_to_csr(arrays.flat_values(b["counts"]), b["columns"], width) for b in lot]
    return docs, sparse.csr_array(sparse.vstack(parts, "csr"))
