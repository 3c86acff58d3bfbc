"""Retraining: add a batch to a store, and make a new model current if it passes the gate.

`commands.retrain` runs these steps, which share one `update.StoreUpdate`:

1. `intake` checks the batch, stores its rows (`stored_rows`) and holds some documents out.
2. `gate` checks its labels against the current model's predictions (`labelled_predictions`).
3. `summed_counts` counts its terms and adds the stored counts. `drift` compares the two.
4. `batch_addition`, which runs steps 2 to 6, fits a challenger without the held-out documents:
   from the summed counts if they suffice, and else from the stored rows (`rebuilding`).
5. `gate` compares the challenger with the current model on them (`gate_statistics`).
6. The final model learns from the whole batch, and `recalibration` updates its decision rule.
7. `commands` commits a new version or the rejection, and returns an `outcome.Outcome`.

A store's first batch is only stored and trained on. `maintenance` has history, rollback and prune.
"""
