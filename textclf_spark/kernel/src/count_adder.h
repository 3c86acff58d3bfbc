// The reduce side of the shuffle of counts.
#pragma once

#include <numeric>

#include "shuffle_format.h"

// Sums encoded counts by term and cell. A row is one appearance of a term, with its entries.
class CountAdder {
   public:
    // Reads the rows. `weights` (cells,) say how much each cell's df counts towards a term's.
    CountAdder(std::string_view terms, std::string_view keys, std::string_view counts,
               const double* weights, int64_t cells)
        : keys_(keys), counts_(counts), cells_(cells) {
        if (terms.size() >= INT32_MAX) throw TermsTooLarge();
        if (keys.size() / 2 >= INT32_MAX) throw std::bad_alloc();
        bytes_.reserve(terms.size() + 1), append(bytes_, terms);
        rows_.resize(keys.size() / 2 + 2);
        Row* row = rows_.data();
        *row = {0, 0, 0};
        uint64_t end = 0;
        each_entry([&](Entry entry) {
            const bool is_first = entry.head > 0;
            if (entry.cell >= cells_ || (end += entry.head - is_first) > terms.size())
                throw Malformed();
            // Starts a row or adds to the last one. A branch would often be mispredicted.
            const double df = row->df * !is_first + weights[entry.cell] * int64_t(entry.df);
            const uint32_t entries = row->entries * !is_first + 1;
            *(row += is_first) = {uint32_t(end), entries, df};
        });
        if (rows_[0].entries || end != terms.size()) throw Malformed();
        rows_.resize(row - rows_.data() + 1);
    }

    // Results: the offsets and bytes of the terms of df `min_df` or more, and a CSR matrix as
    // offsets, cells and pairs (tf, df).
    void sum(double min_df, bool sort, Result* results) {
        Array<uint32_t> kept = find_first_rows();
        auto is_rare = [&](uint32_t row) { return rows_[row].df < min_df; };
        kept.erase(std::remove_if(kept.begin(), kept.end(), is_rare), kept.end());
        if (sort) sort_by_term(kept);
        Strings terms;
        terms.offsets.reserve(kept.size() + 1), terms.data.reserve(bytes_.size());
        for (uint32_t row : kept) terms.push_back(term_of(row));
        results[0].take(terms.offsets), results[1].take(terms.data);
        add_by_cell(kept, gather_entries(kept), results + 2);
    }

   private:
    struct Row {
        uint32_t term_end, entries;
        double df;
    };
    struct Sum {
        uint32_t cell;
        double tf, df;
    };

    std::string_view keys_, counts_;
    uint64_t cells_;
    Array<char> bytes_;  // A copy of the terms, since an `Array` can be read past its end.
    Array<Row> rows_;    // From 1. A term's first row comes to hold the totals of all its rows.
    Array<uint32_t> first_row_;

    std::string_view term_of(uint32_t row) const {
        uint32_t start = rows_[row - 1].term_end;
        return {bytes_.data() + start, rows_[row].term_end - start};
    }

    template <class Use>
    void each_entry(Use use) const {
        std::string_view keys = keys_, counts = counts_;
        while (!keys.empty()) use(Entry::read(keys, counts));
        if (!counts.empty()) throw Malformed();
    }

    // Sets `first_row_` for each row, and returns the first row of each term.
    Array<uint32_t> find_first_rows() {
        // Unlike `StringTable`, it copies no term, so it is small enough for the cache.
        struct Slot {
            uint32_t hash, row;
        };
        const size_t size = rows_.size(), capacity = 2 * size;
        Array<Slot> slots(capacity, Slot{0, 0});
        Array<uint32_t> hashes(size + 3 * LOOKAHEAD, 0), firsts;
        auto home = [&](uint32_t row) { return hashes[row] * uint64_t(capacity) >> 32; };
        for (uint32_t row = 1; row < size; row++) hashes[row] = padded_hash(term_of(row)) >> 32;
        first_row_.resize(size), firsts.reserve(size);
        for (uint32_t row = 1; row < size; row++) {
            // A repeated term needs its slot, then its first row, and then that row's bytes.
            auto likely_first = [&](uint32_t later) {  // The row before it, or row 0 if none.
                const Slot slot = slots[home(later)];
                return &rows_[(slot.row - 1) * ((slot.hash == hashes[later]) & (slot.row > 0))];
            };
            __builtin_prefetch(&slots[home(row + 3 * LOOKAHEAD)]);
            __builtin_prefetch(likely_first(row + 2 * LOOKAHEAD) + 1);
            __builtin_prefetch(bytes_.data() + likely_first(row + LOOKAHEAD)->term_end);
            for (size_t at = home(row);; at = at + 1 == capacity ? 0 : at + 1) {
                Slot& slot = slots[at];
                if (!slot.row) {
                    slot = {hashes[row], row}, firsts.push_back(first_row_[row] = row);
                    break;
                }
                if (slot.hash == hashes[row] && padded_equal(term_of(slot.row), term_of(row))) {
                    Row& first = rows_[first_row_[row] = slot.row];
                    first.df += rows_[row].df, first.entries += rows_[row].entries;
                    break;
                }
            }
        }
        return firsts;
    }

    struct SortItem {
        uint64_t key;
        uint32_t row;
    };

    void sort_by_term(Array<uint32_t>& rows) const {
        Array<SortItem> items(rows.size()), spare(rows.size());
        for (size_t i = 0; i < rows.size(); i++) items[i].row = rows[i];
        sort_from(0, items.data(), spare.data(), items.size());
        for (size_t i = 0; i < rows.size(); i++) rows[i] = items[i].row;
    }

    // Sorts terms that agree before byte `start`: by their next 8 bytes, and then each tie.
    void sort_from(size_t start, SortItem* items, SortItem* spare, size_t size) const {
        if (start >= 32) {
            return std::sort(items, items + size, [&](const SortItem& a, const SortItem& b) {
                return term_of(a.row) < term_of(b.row);
            });
        }
        for (size_t i = 0; i < size; i++) {
            std::string_view term = term_of(items[i].row);
            items[i].key = __builtin_bswap64(masked_word(term.data(), term.size(), start / 8));
        }
        sort_by_key(items, spare, size);
        for (size_t first = 0, end; first < size; first = end) {
            for (end = first + 1; end < size && items[end].key == items[first].key;) end++;
            if (end - first > 1) sort_from(start + 8, items + first, spare, end - first);
        }
    }

    // A radix sort, a byte at a time from the lowest, unless there are few items.
    static void sort_by_key(SortItem* items, SortItem* spare, size_t size) {
        if (size < 128) {
            return std::sort(items, items + size,
                             [](const SortItem& a, const SortItem& b) { return a.key < b.key; });
        }
        // After an even number of swaps, the result is in the caller's `items`.
        for (int shift = 0; shift < 64; shift += 8, std::swap(items, spare)) {
            uint32_t next[257] = {};
            for (size_t i = 0; i < size; i++) next[uint8_t(items[i].key >> shift) + 1]++;
            std::partial_sum(next, next + 257, next);
            for (size_t i = 0; i < size; i++)
                spare[next[uint8_t(items[i].key >> shift)]++] = items[i];
        }
    }

    // Returns the entries of the kept terms, term by term, and then one that takes all others.
    Array<Sum> gather_entries(const Array<uint32_t>& kept) const {
        uint32_t total = 0;
        for (uint32_t row : kept) total += rows_[row].entries;
        Array<uint32_t> next(rows_.size(), total);
        for (uint32_t i = 0, start = 0; i < kept.size(); start += rows_[kept[i++]].entries)
            next[kept[i]] = start;
        Array<Sum> sums(total + 1);
        uint32_t row = 0;
        each_entry([&](Entry entry) {
            __builtin_prefetch(&next[first_row_[std::min(row + 2 * LOOKAHEAD, rows_.size() - 1)]]);
            __builtin_prefetch(&sums[next[first_row_[std::min(row + LOOKAHEAD, rows_.size() - 1)]]],
                               1);
            uint32_t& at = next[first_row_[row += entry.head > 0]];
            sums[at] = {uint32_t(entry.cell), double(int64_t(entry.tf)), double(int64_t(entry.df))};
            at += at != total;
        });
        return sums;
    }

    void add_by_cell(const Array<uint32_t>& kept, const Array<Sum>& entries, Result* results) {
        Array<int32_t> offsets{0}, cells(entries.size()), place_of_cell(cells_, NONE);
        Array<double> sums(2 * entries.size());
        offsets.reserve(kept.size() + 1);
        const Sum* entry = entries.data();
        int32_t size = 0;
        for (uint32_t row : kept) {
            const int32_t start = size;
            for (const Sum* end = entry + rows_[row].entries; entry < end; entry++) {
                int32_t& at = place_of_cell[entry->cell];
                const bool is_new = at < start;
                // Clears the next place in any case, so that a new cell needs no branch.
                cells[size] = entry->cell, sums[2 * size_t(size)] = sums[2 * size_t(size) + 1] = 0;
                at = is_new ? size : at, size += is_new;
                sums[2 * size_t(at)] += entry->tf, sums[2 * size_t(at) + 1] += entry->df;
            }
            offsets.push_back(size);
        }
        cells.resize(size), sums.resize(2 * size_t(size));
        results[0].take(offsets), results[1].take(cells), results[2].take(sums);
    }
};
