"""Retraining: add a batch to a store, and make a new model current if it passes the gate.

`commands.retrain` reads a batch. `extension` then runs these steps on one `update.StoreUpdate`:

1. `repeats` recognises a batch that was given before. `label_maps` renames history's classes.
2. `matching` finds the rows that the store has. `corrections` tests those with another label.
3. `intake` stores the new rows (`stored_rows`) and holds some out. `batch_addition` does the rest.
4. The current model classifies them (`screening`). `untestable` and `gate` check the result.
5. `summed_counts` counts their terms and adds the stored counts. `drift` compares the two.
6. A challenger learns all but the held-out documents: from the summed counts if they suffice, and
   else from the stored rows (`rebuilding`). `gate` and `earlier_documents` test it.
7. The final model learns from the whole batch, and `recalibration` updates its decision rule.
8. `versions` commits a new version or the rejection, which is returned as an `outcome.Outcome`.

A store's first batch is only stored and trained on. Corrections, renaming and `erasure` all make a
new edition of a stored batch (`revisions`), and `refitting` fits the model if nothing else is new.
`forgetting` has the command forget, and `maintenance` has history, rollback and prune.
"""
