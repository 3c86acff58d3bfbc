// Find a vocabulary's n-grams in documents.
#pragma once

#include <algorithm>

#include "tables.h"

// One document's row of a count matrix. `columns` starts with an entry for each occurrence, and
// either method turns that into distinct columns and their counts.
class Row {
    std::vector<int32_t> spare_;

   public:
    std::vector<int32_t> columns, counts;

    // Leaves the columns in order of first occurrence, which is twice as fast as sorting them.
    void count_unsorted() {
        int shift = 28;
        while (shift > 1 && (size_t(1) << (32 - shift)) < 8 * columns.size()) shift--;
        spare_.assign(size_t(1) << (32 - shift), NONE);  // A hash table of positions in `columns`.
        counts.assign(columns.size(), 0);
        int32_t size = 0;
        for (int32_t column : columns) {
            size_t slot = uint32_t(column) * 0x9E3779B1u >> shift;
            columns[size] = column;
            // An empty slot stands for the entry just written, so that one test serves both cases.
            auto position = [&] { return std::min<uint32_t>(spare_[slot], size); };
            while (columns[position()] != column) slot = (slot + 1) & (spare_.size() - 1);
            int32_t found = spare_[slot] = position();
            counts[found]++;
            size += found == size;
        }
        columns.resize(size), counts.resize(size);
    }

    // Leaves the columns in ascending order, as a CSR matrix has them.
    void count_sorted(int32_t n_columns) {
        if (columns.size() < 48) {
            std::sort(columns.begin(), columns.end());
        } else {
            for (int shift = 0; shift <= 28 && n_columns >> shift; shift += 7) sort_by_digit(shift);
        }
        counts.resize(columns.size());
        size_t size = 0;
        int32_t previous = NONE, count = 0;
        for (int32_t column : columns) {
            bool is_new = column != previous;
            size += is_new, count = (count & (is_new - 1)) + 1;
            columns[size - 1] = previous = column, counts[size - 1] = count;
        }
        columns.resize(size), counts.resize(size);
    }

   private:
    // One pass of a radix sort, which unlike `std::sort` has no unpredictable branch.
    void sort_by_digit(int shift) {
        uint32_t starts[129] = {};
        for (int32_t column : columns) starts[(column >> shift & 127) + 1]++;
        for (int digit = 1; digit < 128; digit++) starts[digit] += starts[digit - 1];
        spare_.resize(columns.size());
        for (int32_t column : columns) spare_[starts[column >> shift & 127]++] = column;
        columns.swap(spare_);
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
          pairs_(2 * terms.count),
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
