"""Say how many e-mails were malformed."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

if TYPE_CHECKING:
    from textclf_spark.commands.job import Job


def report_damaged(job: Job) -> None:
    def add(docs: pa.Table) -> pa.Table:
        marked = docs["damaged"] if "damaged" in docs.column_names else [0]
        return pa.table({"damaged": [pc.sum(marked).as_py() or 0]})

    corpus = job.corpus
    total = corpus.docs.without_text().total(partial(map, add), add, corpus.scratch("damaged"))
    job.facts["malformed_messages"] = count = total["damaged"][0].as_py() if total else 0
    if count:
        job.warn(f"{count:,} e-mails are malformed. Each was used as far as it could be read.")
