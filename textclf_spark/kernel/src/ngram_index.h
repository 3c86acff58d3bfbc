// Find a vocabulary's n-grams in documents.
#pragma once

#include <algorithm>
#include <utility>

#include "perfect_hash.h"

// Counts how often each column occurs in one document. Every count is 0 between documents.
class ColumnCounts {
    Array<int32_t> counts_;
    // A bit for each column that occurs, and a bit for each word of those that has any set.
    std::vector<uint64_t> occurring_, filled_words_;

   public:
    void reserve(size_t columns) {
        if (counts_.size() >= columns) return;
        occurring_.resize(columns / 64 + 1), filled_words_.resize(columns / 4096 + 1);
        counts_.assign(columns, 0);
    }

    // Calls `use(i, is_first)` for each occurrence. It is quicker than counting them.
    template <class Use>
    void mark_first(const Array<int32_t>& columns, Use use) {
        uint64_t* occurring = occurring_.data();
        for (size_t i = 0; i < columns.size(); i++) {
            const uint32_t column = columns[i];
            const uint64_t bits = occurring[column / 64];
            occurring[column / 64] = bits | uint64_t(1) << column % 64;
            use(i, int32_t(~bits >> column % 64 & 1));
        }
        for (uint32_t column : columns) occurring[column / 64] = 0;
    }

    // Calls `use(i, count)` for each occurrence. The count is 0 for all but a column's first.
    template <class Use>
    void in_given_order(const Array<int32_t>& columns, Use use) {
        int32_t* counts = counts_.data();
        for (int32_t column : columns) counts[column]++;
        for (size_t i = 0; i < columns.size(); i++) use(i, std::exchange(counts[columns[i]], 0));
    }

    // Calls `use(column, count)` for each distinct column, as a CSR matrix orders them.
    template <class Use>
    void in_ascending_order(const Array<int32_t>& columns, Use use) {
        for (uint32_t column : columns) {
            counts_[column]++;
            occurring_[column / 64] |= uint64_t(1) << column % 64;
            filled_words_[column / 4096] |= uint64_t(1) << column / 64 % 64;
        }
        for (size_t group = 0; group < filled_words_.size(); group++) {
            take_bits(filled_words_, group, [&](size_t word) {
                take_bits(occurring_, word,
                          [&](size_t column) { use(column, std::exchange(counts_[column], 0)); });
            });
        }
    }

   private:
    // Clears one word of a bitmap, and calls `use` with the position of each bit that was set.
    template <class Use>
    static void take_bits(std::vector<uint64_t>& bitmap, size_t word, Use use) {
        for (uint64_t bits = std::exchange(bitmap[word], 0); bits; bits &= bits - 1)
            use(64 * word + __builtin_ctzll(bits));
    }
};

// A trie of n-grams. A node that is a term has that term's column as its number, and any other
// has a number from `columns` up. It never changes once built, so threads can share it.
class NgramIndex {
   public:
    StringTable words;
    const int32_t columns, min_n, max_n;

    // Indexes the terms that start with `prefix`. An empty `separator` means between characters.
    NgramIndex(StringsView terms, std::string_view prefix, std::string_view separator,
               int32_t min_n, int32_t max_n)
        : columns(terms.count), min_n(min_n), max_n(max_n), next_node_(terms.count) {
        // Shorter n-grams go first, so that a term has its column before it is used as a prefix.
        std::vector<Array<int32_t>> by_length;
        Array<int32_t> term_words;
        for (int32_t column = 0; column < columns; column++) {
            std::string_view term = terms[column];
            if (term.substr(0, prefix.size()) != prefix) continue;
            split(term.substr(prefix.size()), separator, terms.data + terms.offsets[columns],
                  term_words);
            size_t n = term_words.size();
            if (n == 0 || n > size_t(max_n)) continue;
            if (by_length.size() < n) by_length.resize(n);
            by_length[n - 1].push_back(column);
            by_length[n - 1].insert(by_length[n - 1].end(), term_words.begin(), term_words.end());
        }
        Array<int32_t> word_nodes(words.strings.size(), NONE);
        PairTable pairs(max_n > 1 ? columns : 0);
        for (size_t n = 1; n <= by_length.size(); n++) {
            const Array<int32_t>& rows = by_length[n - 1];
            for (size_t at = 0; at < rows.size(); at += n + 1)
                insert(&rows[at + 1], n, rows[at], word_nodes, pairs);
        }
        words.set_values(word_nodes);
        pairs_ = PerfectPairTable(pairs.items());
    }

    // Appends to `found` the column of each n-gram of a text. `ids` are what `words` finds.
    void match(const Array<int32_t>& ids, Array<int32_t>& nodes, Array<int32_t>& found) const {
        nodes.clear(), append(nodes, ids);
        for (size_t n = 1; n <= size_t(max_n) && n <= ids.size(); n++) {
            size_t count = ids.size() - n + 1;
            if (n > 1) extend(nodes.data(), &ids[n - 1], count);
            if (n < size_t(min_n)) continue;
            size_t size = found.size();
            found.resize(size + count);
            for (size_t at = 0; at < count; at++) {
                found[size] = nodes[at];
                size += uint32_t(nodes[at]) < uint32_t(columns);
            }
            found.resize(size);
        }
    }

   private:
    PerfectPairTable pairs_;
    int32_t next_node_;

    // Replaces each of `nodes` by its child for the word beside it, or by NONE.
    void extend(int32_t* nodes, const int32_t* ids, size_t count) const {
        constexpr size_t PIECE = 256;
        const PairSlot* slots[PIECE];
        for (; count; nodes += PIECE, ids += PIECE, count -= PIECE) {
            const size_t size = std::min(count, PIECE);
            for (size_t i = 0; i < size; i++)
                __builtin_prefetch(slots[i] = pairs_.locate({nodes[i], ids[i]}));
            // NONE has every bit set, so this needs no branch.
            for (size_t i = 0; i < size; i++)
                nodes[i] =
                    slots[i]->value | (int32_t(slots[i]->pair == Pair{nodes[i], ids[i]}) - 1);
            if (size == count) return;
        }
    }

    void split(std::string_view term, std::string_view separator, const char* limit,
               Array<int32_t>& ids) {
        ids.clear();
        for (size_t start = 0, end; start < term.size(); start = end + separator.size()) {
            if (separator.empty()) {
                for (end = start + 1; end < term.size() && (term[end] & 0xC0) == 0x80;) end++;
            } else {
                end = std::min(term.find(separator, start), term.size());
            }
            ids.push_back(words.insert(Key::within(term.substr(start, end - start), limit)));
            // No text has a term that ends in a separator, so it must not pass for a shorter one.
            if (end < term.size() && end + separator.size() == term.size()) return ids.clear();
        }
    }

    // A word's own node also stands for it as the second half of a pair.
    void insert(const int32_t* ids, size_t n, int32_t column, Array<int32_t>& word_nodes,
                PairTable& pairs) {
        if (next_node_ >= INT32_MAX - 2 * int64_t(n)) throw std::bad_alloc();
        for (size_t i = 0; i < n; i++) {
            if (word_nodes[ids[i]] == NONE) word_nodes[ids[i]] = n == 1 ? column : next_node_++;
        }
        int32_t node = word_nodes[ids[0]];
        for (size_t i = 1; i < n; i++) {
            node = pairs.insert({node, word_nodes[ids[i]]}, i + 1 == n ? column : next_node_);
            next_node_ += node == next_node_;
        }
    }
};
