"""Grow a real corpus to any size, with a vocabulary that keeps growing as real text's does.

Copies would flatter a counter, since they add no terms. Here each new document takes a real one's
label and length, and its words are a random walk over that class's pairs of words. As in
Kneser-Ney smoothing, the rarer a pair or a word, the likelier the walk is to put a new one in its
place, at the rates that Good-Turing estimates from the corpus. The text needs spaces between words.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

_WALK = 64  # Steps before a walk starts afresh. Many short walks vectorise.
_BATCH_TOKENS = 2_000_000
_GROUP_BYTES = 4e6
_LETTERS = np.frombuffer(b"etaoinshrdlcumwf", np.uint8)


def _sizes(keys: np.ndarray) -> tuple[np.ndarray, float]:
    """How often each item's key occurs, and the share of distinct keys that occur once."""
    codes = pa.array(keys).dictionary_encode().indices.to_numpy()
    counts = np.bincount(codes)
    return counts[codes].astype(np.float32), float(np.mean(counts == 1))


def _ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())


class _Language:
    """A position is a token's place in the real corpus, with the documents sorted by label."""

    def __init__(self, real: pa.Table) -> None:
        real = real.sort_by("label")
        self.labels = real["label"].combine_chunks()
        lists = pc.split_pattern(real["text"].cast(pa.large_string()), " ").combine_chunks()
        self.starts, self.lengths = lists.offsets.to_numpy()[:-1], np.diff(lists.offsets)
        tokens = lists.flatten().dictionary_encode()
        self.spellings, self.token = tokens.dictionary, tokens.indices.to_numpy()
        # "Good," and "good" are one word.
        first = pc.extract_regex(pc.utf8_lower(self.spellings), r"(?P<word>[\pL\pN]+)")
        words = pc.struct_field(first, 0).fill_null("").dictionary_encode()
        self.words = len(words.dictionary)
        word = words.indices.to_numpy().astype(np.int64)[self.token]
        label = np.repeat(self.labels.dictionary_encode().indices.to_numpy(), self.lengths)

        # For each position, the run in `order` of the same word's positions in the same class.
        state = pa.array(label * np.int64(self.words) + word).dictionary_encode().indices
        self.state = state.to_numpy()
        self.order = np.argsort(self.state, kind="stable").astype(np.int32)
        self.run_size = np.bincount(self.state)
        self.run_start = np.cumsum(self.run_size) - self.run_size

        pair_size, new_pairs = _sizes(np.roll(word, 1) * self.words + word)
        self.leave = new_pairs / pair_size
        # A walk that leaves goes to a word in proportion to the distinct pairs that it ends.
        self.landings = np.flatnonzero(
            np.random.default_rng(0).random(len(word), np.float32) * pair_size < 1
        )
        self.label = label.astype(np.int32)
        self.first_landing = np.searchsorted(label[self.landings], np.arange(label.max() + 2))
        self.new_words = min(_sizes(word)[1], 0.9)
        contexts = np.bincount(word, 1 / pair_size).astype(np.float32)
        self.coin = self.new_words / new_pairs / contexts[word]

    def documents(self, count: int, random: np.random.Generator) -> tuple[pa.Array, pa.Array]:
        """Texts and labels."""
        models = random.integers(len(self.lengths), size=count)
        lengths = self.lengths[models]
        positions = _ranges(self.starts[models], lengths)
        tokens, coined = np.empty(len(positions), np.int64), np.zeros(len(positions), bool)
        within = _ranges(np.zeros(count, np.int64), lengths)
        at = np.flatnonzero(within % _WALK == 0)
        ends, here = np.append(at[1:], len(positions)), positions[at]
        while len(at):
            here, coined[at] = self._step(here, self.label[positions[at]], random)
            tokens[at] = self.token[here]
            going = at + 1 < ends
            at, ends, here = at[going] + 1, ends[going], here[going]
        tokens[coined] = len(self.spellings) + np.arange(coined.sum())
        spellings = pa.concat_arrays([self.spellings, self._coined(int(coined.sum()), random)])
        lists = pa.LargeListArray.from_arrays(
            np.append(0, lengths.cumsum()), spellings.take(tokens)
        )
        texts = pc.binary_join(lists, pa.scalar(" ", pa.large_string()))
        return texts.cast(pa.string()), self.labels.take(models)

    def _step(
        self, here: np.ndarray, label: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The next positions, and where a new word stands in for the one there."""
        pick, leave, land, coin = random.random((4, len(here)))
        state = self.state[here]
        twin = self.order[self.run_start[state] + (pick * self.run_size[state]).astype(int)]
        after = (twin + 1) % len(self.token)
        left = (leave < self.leave[after]) | (self.label[after] != label)
        low, high = self.first_landing[label[left]], self.first_landing[label[left] + 1]
        landing = low + (land[left] * (high - low)).astype(int)
        after[left] = self.landings[np.minimum(landing, len(self.landings) - 1)]
        return after, left & (coin < self.coin[after])

    def _coined(self, count: int, random: np.random.Generator) -> pa.Array:
        """Words from the endless tail of Zipf's law, so that some of them recur."""
        tail = (1 - random.random(count)) ** (-self.new_words / (1 - self.new_words))
        rank = np.minimum(self.words * tail, 2**32 - 1).astype(np.uint64)
        digits = (rank * np.uint64(2654435761))[:, None] >> np.arange(0, 32, 4, dtype=np.uint64)
        spelled = _LETTERS[digits & np.uint64(15)].view("S8").ravel()
        return pa.array(spelled).cast(pa.large_string())


def _batches(real: pa.Table, count: int, seed: int) -> Iterator[tuple[pa.Array, pa.Array]]:
    language, random = _Language(real), np.random.default_rng(seed)
    step = max(1, int(_BATCH_TOKENS / language.lengths.mean()))
    for start in range(0, count, step):
        yield language.documents(min(step, count - start), random)


def grow(corpus: Path, out: Path, times: float, seed: int = 0) -> Path:
    """Write id, text and label for `times` as many documents: the real ones, and then new ones."""
    real = pq.read_table(corpus, columns=["text", "label"]).drop_null()
    schema = pa.schema(dict.fromkeys(["id", "text", "label"], pa.string()))
    total, written = round(times * len(real)), 0
    group = max(1, int(_GROUP_BYTES * len(real) / real["text"].nbytes))
    with pq.ParquetWriter(out, schema, use_dictionary=["label"]) as writer:

        def write(texts: pa.Array, labels: pa.Array) -> int:
            ids = pa.array(np.arange(written, written + len(texts)))
            writer.write_table(pa.table([ids, texts, labels], schema.names).cast(schema), group)
            return len(texts)

        # A corpus is often sorted by label, so less than the whole is a sample and not its start.
        sample = real.take(np.sort(np.random.default_rng(seed).permutation(len(real))[:total]))
        written += write(sample["text"], sample["label"])
        for batch in _batches(real, total - written, seed) if total > written else ():
            written += write(*batch)
    return out


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.growing", description=__doc__)
    parser.add_argument("corpus", type=Path, help="a Parquet file of text and label")
    parser.add_argument("out", type=Path, help="the Parquet file to write")
    parser.add_argument("--times", type=float, default=10, help="the size, in corpora")
    parser.add_argument("--seed", type=int, default=0)
    grow(**vars(parser.parse_args()))


if __name__ == "__main__":
    main()
