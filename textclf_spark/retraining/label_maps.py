"""Apply `input.label_map` to a store: its new entries to history, and all of them to each batch.

A store applies each entry to its history once, so the same settings can be given on every run.
Entries that come later build on earlier ones: a to b, and later b to c, takes a to c.
"""

from dataclasses import replace
from functools import partial

from textclf_spark.config import Config
from textclf_spark.corpus.documents import TEXT_PREFIXES, Corpus
from textclf_spark.errors import listed
from textclf_spark.features.analyser import Analyser
from textclf_spark.retraining import relabelling
from textclf_spark.retraining.revisions import Revision
from textclf_spark.retraining.update import StoreUpdate, store_settings
from textclf_spark.storage.store import edits
from textclf_spark.storage.store.state import State

LabelMap = dict[str, str]


def new_entries(state: State | None, config: Config) -> LabelMap:
    """Return the entries of `input.label_map` that the store has not recorded."""
    recorded = store_settings(state, {}).input.label_map if state else {}
    return {old: new for old, new in config.input.label_map.items() if recorded.get(old) != new}


def for_batch(state: State | None, config: Config) -> LabelMap:
    """Return the store's map followed by the new entries. Emptying the setting ends them all."""
    earlier = state.current_version.label_map if state and config.input.label_map else {}
    entries = new_entries(state, config)
    return {old: new and entries.get(new, new) for old, new in earlier.items()} | entries


def rename_in_batch(corpus: Corpus, names: LabelMap) -> Corpus:
    """Rename a batch's labels. It is read without, so that its digest is of the input itself."""
    if not names:
        return corpus
    docs = corpus.docs.map_partitions(partial(relabelling.rename_documents, names))
    return replace(corpus, docs=docs.checkpoint(TEXT_PREFIXES))


def rename_in_history(update: StoreUpdate, entries: LabelMap, analyser: Analyser) -> list[str]:
    """Give the accepted batches the new labels. Return the names of those that changed."""
    version, renamed = update.state.current_version, []
    for old, new in version.label_map.items():
        if old in entries and entries[old] != (new and entries.get(new, new)):
            fate = f"are still {listed([new])}" if new else "stay dropped"
            update.context.log.warn(
                f"input.label_map had another entry for {listed([old])}, and the documents stored "
                f"under it {fate}. To undo that, roll back, or give their batches with --replace."
            )
    changes = {old: new for old, new in entries.items() if old != new}
    for name in version.accepted:
        batch = update.state.batches[name]
        # The class counts leave out test rows, which may have other labels.
        has_test_rows = batch.documents > batch.training_documents
        if batch.rows and changes and (has_test_rows or changes.keys() & batch.class_counts):
            revision = Revision.by_row(
                update, name, batch, partial(relabelling.renamed_labels, changes)
            )
            update.state = edits.put_batch(update.state, name, revision.apply(update, analyser))
            renamed.append(name)
    return renamed
