// Find a vocabulary's n-grams in documents.
#pragma once

#include <algorithm>

#include "tables.h"

// Counts the columns of one document, and gives them back in ascending order. A two-level bitmap
// finds them several times as fast as sorting would.
class RowBuilder {
    std::vector<uint32_t> counts_;
    std::vector<uint64_t> bits_, summary_;
    size_t summary_size_ = 0;

   public:
    // The thread's own builder, so that a call for one short text need not allocate and clear one.
    static RowBuilder& for_columns(size_t columns) {
        thread_local RowBuilder builder;
        builder.drain([](int32_t, uint32_t) {});  // A failed call may have left some behind.
        builder.counts_.resize(std::max(builder.counts_.size(), columns));
        builder.bits_.resize(builder.counts_.size() / 64 + 1);
        builder.summary_.resize(builder.bits_.size() / 64 + 1);
        builder.summary_size_ = columns / 4096 + 1;
        return builder;
    }

    void add(const std::vector<int32_t>& columns) {
        for (int32_t column : columns) {
            counts_[column]++;
            bits_[column >> 6] |= 1ull << (column & 63);
            summary_[column >> 12] |= 1ull << (column >> 6 & 63);
        }
    }

    // Calls `use(column, count)` for each column that was added, and forgets it.
    template <class Use>
    void drain(Use use) {
        for (size_t top = 0; top < summary_size_; top++) {
            for (uint64_t& words = summary_[top]; words; words &= words - 1) {
                size_t word = top * 64 + __builtin_ctzll(words);
                for (uint64_t& bits = bits_[word]; bits; bits &= bits - 1) {
                    int32_t column = word * 64 + __builtin_ctzll(bits);
                    use(column, counts_[column]);
                    counts_[column] = 0;
                }
            }
        }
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
        : columns(terms.count),
          min_n(min_n),
          max_n(max_n),
          pairs_(terms.count),
          next_node_(terms.count) {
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
        word_nodes_.assign(words.strings.size(), NONE);
        for (size_t n = 1; n <= by_length.size(); n++) {
            const Array<int32_t>& rows = by_length[n - 1];
            for (size_t at = 0; at < rows.size(); at += n + 1) insert(&rows[at + 1], n, rows[at]);
        }
    }

    // Appends to `found` the column of each n-gram of a text. `ids` are numbers in `words`, or
    // NONE.
    void match(const std::vector<int32_t>& ids, std::vector<int32_t>& nodes,
               std::vector<int32_t>& found) const {
        nodes.resize(ids.size());
        for (size_t at = 0; at < ids.size(); at++)
            nodes[at] = ids[at] == NONE ? NONE : word_nodes_[ids[at]];
        for (size_t n = 1; n <= size_t(max_n) && n <= ids.size(); n++) {
            size_t count = ids.size() - n + 1;
            if (n > 1) {
                auto pair_at = [&](size_t at) { return Pair{nodes[at], ids[at + n - 1]}; };
                for (size_t at = 0; at < std::min(count, LOOKAHEAD); at++)
                    pairs_.prefetch(pair_at(at));
                for (size_t at = 0; at < count; at++) {
                    if (at + LOOKAHEAD < count) pairs_.prefetch(pair_at(at + LOOKAHEAD));
                    nodes[at] = pairs_.find(pair_at(at));
                }
            }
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
    PairTable pairs_;
    Array<int32_t> word_nodes_;
    int32_t next_node_;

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

    void insert(const int32_t* ids, size_t n, int32_t column) {
        if (next_node_ >= INT32_MAX - int64_t(n)) throw std::bad_alloc();
        int32_t& first = word_nodes_[ids[0]];
        if (first == NONE) first = n == 1 ? column : next_node_++;
        int32_t node = first;
        for (size_t i = 1; i < n; i++) {
            node = pairs_.insert({node, ids[i]}, i + 1 == n ? column : next_node_);
            next_node_ += node == next_node_;
        }
    }
};
