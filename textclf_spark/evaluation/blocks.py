"""Make and score blocks: tables of documents with term counts, or with cached held-out scores."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np
import pyarrow as pa
from scipy import sparse

from textclf_spark.classifiers.scores import Scores
from textclf_spark.core import arrays
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.counting.analysis import Batches
from textclf_spark.engine.base import Broadcast
from textclf_spark.engine.partitioning import Tables, chunk_by_size
from textclf_spark.evaluation import held_out
from textclf_spark.evaluation.held_out import (
    CandidatesByFold,
    HeldOut,
    HeldOutScores,
    WeightsByFold,
)
from textclf_spark.evaluation.results import BASELINE
from textclf_spark.features.vocabulary import Vocabulary
from textclf_spark.model.fitting import DocsAndCounts
from textclf_spark.model.grid import Candidate
from textclf_spark.selection.filters import Selection
from textclf_spark.selection.selected import SelectedTerms

# Candidates are fitted again for each chunk of blocks. So a chunk is several times the size of the
# counts that they are fitted from, as far as memory allows.
_MIN_CHUNK_BYTES, _MAX_CHUNK_BYTES, _CHUNK_TO_COUNTS = 128 << 20, 448 << 20, 4


@dataclass(frozen=True)
class ScoringSpec:
    """What a task needs to make and score blocks of term counts. It is small enough to pickle."""

    plan: FoldPlan
    grid: Sequence[Candidate]  # Those that compete, then any that are only members of a blend.
    n_competing: int
    selections: Sequence[Selection]
    counts: Broadcast
    blends: Mapping[int, WeightsByFold] = field(default_factory=dict)  # By position in `grid`.

    def load_selected(self) -> SelectedTerms:
        return SelectedTerms.from_tables(self.plan, self.selections, self.counts.tables())

    def vectorise(self, analyse: Callable[[Tables], Batches], tables: Tables) -> Tables:
        vocabulary = Vocabulary(arrays.as_array(self.counts.tables()[0]["term"]))
        for docs, batch in analyse(tables):
            x = vocabulary.count_matrix(batch)
            block = docs.append_column("columns", arrays.csr_to_lists(x, x.indices))
            yield block.append_column("counts", arrays.csr_to_lists(x, x.data))

    def score(self, to_score: CandidatesByFold, blocks: Tables) -> Iterator[HeldOutScores]:
        """Yield each candidate's scores for the documents that its fold holds out."""
        selected = self.load_selected()
        limit = min(_CHUNK_TO_COUNTS * selected.counts.size_in_bytes(), _MAX_CHUNK_BYTES)
        unpacked = (_unpack(selected, block) for block in blocks)
        for chunk in chunk_by_size(unpacked, _size_in_bytes, max(limit, _MIN_CHUNK_BYTES)):
            docs, x = pa.concat_tables(docs for docs, _ in chunk), [x for _, x in chunk]
            chunk.clear()
            yield from held_out.score(selected, self.grid, self.blends, to_score, docs, x)
            del x  # Before the next chunk is read.

    def to_cached_scores(self, to_score: CandidatesByFold, blocks: Tables) -> Tables:
        """Yield blocks of one fold's held-out documents, with a column of scores per candidate."""
        for fold, of_fold in groupby(self.score(to_score, blocks), lambda item: item.held_out.fold):
            tables: dict[HeldOut, pa.Table] = {}
            for documents, candidate, scored in of_fold:
                size = len(documents.docs)
                if documents not in tables:
                    fold_index = pa.repeat(self.plan.folds.index(fold), size)
                    tables[documents] = documents.docs.append_column("fold_index", fold_index)
                fields = [scored.scores.reshape(size, -1), scored.length, scored.known_terms]
                values = np.column_stack(fields)
                column = pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
                tables[documents] = tables[documents].append_column(f"cached_{candidate}", column)
            yield from tables.values()


class CachedScoresSpec(ScoringSpec):
    """The spec of blocks that `to_cached_scores` wrote. It reads scores, and fits nothing."""

    def score(self, to_score: CandidatesByFold, blocks: Tables) -> Iterator[HeldOutScores]:
        problems = self.plan.layout.n_problems
        for block in blocks:
            documents = HeldOut(self.plan, self.plan.folds[block["fold_index"][0].as_py()], block)
            for candidate in to_score.get(documents.fold, ()):
                if candidate == BASELINE:
                    yield held_out.score_baseline(documents)
                    continue
                values = arrays.flat_values(block[f"cached_{candidate}"]).reshape(len(block), -1)
                scores, length, known = np.split(values, [-1 - problems, -1], axis=1)
                scores, known_terms = scores.reshape(len(block), problems, -1), known[:, 0]
                scored = Scores(scores, length, known_terms.astype(int))
                yield HeldOutScores(documents, candidate, scored)


def chunk_blocks(blocks: Tables) -> Iterator[list[pa.Table]]:
    return chunk_by_size(blocks, lambda block: block.nbytes, _MIN_CHUNK_BYTES)


def to_matrix(selected: SelectedTerms, blocks: Sequence[pa.Table]) -> DocsAndCounts:
    """Return the blocks' documents, and their count matrix (documents, selected terms)."""
    docs, x = zip(*(_unpack(selected, block) for block in blocks), strict=True)
    return pa.concat_tables(docs), sparse.csr_array(sparse.vstack(x, "csr"))


def _unpack(selected: SelectedTerms, block: pa.Table) -> DocsAndCounts:
    """Return `to_matrix` of one block. It shares the block's memory, so it is read-only."""
    lists = arrays.as_array(block["columns"])
    columns, offsets = arrays.flat_values(lists), lists.offsets.to_numpy()
    columns = columns.view(np.int32) if columns.itemsize == 4 else columns.astype(np.int32)
    csr = arrays.flat_values(block["counts"]), columns, offsets - offsets[0]
    x = sparse.csr_array(csr, (len(block), len(selected.counts)))
    return block.drop_columns(["columns", "counts"]), x


def _size_in_bytes(unpacked: DocsAndCounts) -> int:
    docs, x = unpacked
    return int(docs.nbytes + x.data.nbytes + x.indices.nbytes)
