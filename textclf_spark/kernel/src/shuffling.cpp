// Encode counts for the shuffle, and sum them. counting/shuffle_format.py describes the format.
#include <algorithm>
#include <numeric>

#include "interface.h"

// A (terms, cells) matrix in CSR form. `tf` and `df` hold integers of `count_bytes` bytes.
struct CountsView {
    StringsView terms;
    const int64_t* offsets;
    const int32_t* cells;
    const void *tf, *df;
    int64_t count_bytes;
};

// The four numbers of an entry. `head` is 0, or in a term's first entry 1 + the term's size.
struct Entry {
    uint64_t head, cell, tf, df;

    // Nearly all entries are, and they take one byte for each number.
    bool is_small() const { return (head | cell | tf | df) < 0x80; }

    size_t encoded_size() const {
        size_t size = 4;
        if (is_small()) return size;
        for (uint64_t number : {head, cell, tf, df}) {
            while (number >>= 7) size++;
        }
        return size;
    }

    uint8_t* write(uint8_t* out) const {
        if (is_small()) {
            uint32_t bytes = head | cell << 8 | tf << 16 | df << 24;
            return std::memcpy(out, &bytes, 4), out + 4;
        }
        for (uint64_t number : {head, cell, tf, df}) {
            for (; number >= 0x80; number >>= 7) *out++ = number | 0x80;
            *out++ = number;
        }
        return out;
    }

    static Entry read(const uint8_t*& at, const uint8_t* end) {
        uint32_t bytes;
        if (end - at >= 4 && (std::memcpy(&bytes, at, 4), !(bytes & 0x80808080)))
            return at += 4, Entry{bytes & 0xFF, bytes >> 8 & 0xFF, bytes >> 16 & 0xFF, bytes >> 24};
        auto number = [&] {
            uint64_t value = 0;
            for (int shift = 0; at < end && shift < 63; shift += 7) {
                value |= uint64_t(*at & 0x7F) << shift;
                if (*at++ < 0x80) return value;
            }
            throw Malformed();
        };
        return {number(), number(), number(), number()};
    }
};

template <class Count>
static void encode(const CountsView& counts, const int32_t* bucket_of_term, int32_t buckets,
                   Result* results) {
    const auto *tf = static_cast<const Count*>(counts.tf),
               *df = static_cast<const Count*>(counts.df);
    // One loop over entries, since a term's number of entries is unpredictable.
    auto each_entry = [&](auto use) {
        for (int64_t i = 0, term = 0; term < counts.terms.count; i++) {
            uint64_t head = (counts.terms[term].size() + 1) * (i == counts.offsets[term]);
            use(term, Entry{head, uint32_t(counts.cells[i]), tf[i], df[i]});
            term += i + 1 == counts.offsets[term + 1];
        }
    };
    Strings terms, numbers;
    terms.offsets.assign(buckets + 1, 0), numbers.offsets.assign(buckets + 1, 0);
    for (int64_t term = 0; term < counts.terms.count; term++)
        terms.offsets[bucket_of_term[term] + 1] += counts.terms[term].size();
    each_entry([&](int64_t term, Entry entry) {
        numbers.offsets[bucket_of_term[term] + 1] += entry.encoded_size();
    });
    for (Strings* column : {&terms, &numbers}) {
        std::partial_sum(column->offsets.begin(), column->offsets.end(), column->offsets.begin());
        column->data.resize(column->offsets.back());
    }
    Array<int64_t> next = terms.offsets;
    const char* limit = counts.terms.data + counts.terms.offsets[counts.terms.count];
    for (int64_t i = 0; i < counts.terms.count; i++) {
        std::string_view term = counts.terms[i];
        int64_t &at = next[bucket_of_term[i]], room = terms.offsets[bucket_of_term[i] + 1] - at;
        __builtin_prefetch(terms.data.data() + at + 64, 1);
        if (size_t(std::min<int64_t>(room, limit - term.data())) >= term.size() + COPY_PADDING) {
            copy_padded(&terms.data[at], term.data(), term.size());
        } else {
            term.copy(terms.data.data() + at, term.size());
        }
        at += term.size();
    }
    next = numbers.offsets;
    uint8_t* bytes = reinterpret_cast<uint8_t*>(numbers.data.data());
    each_entry([&](int64_t term, Entry entry) {
        int64_t& at = next[bucket_of_term[term]];
        __builtin_prefetch(bytes + at + 64, 1);
        at = entry.write(bytes + at) - bytes;
    });
    results[0].take(terms.offsets), results[1].take(terms.data);
    results[2].take(numbers.offsets), results[3].take(numbers.data);
}

// Every term must have an entry. Results: the offsets and bytes of each bucket's terms, and then
// of its numbers.
EXPORT Status encode_counts(const CountsView* counts, const int32_t* bucket_of_term,
                            int32_t buckets, Result* results) {
    return guarded([&] {
        auto* encoder = counts->count_bytes == 4 ? encode<uint32_t> : encode<uint64_t>;
        encoder(*counts, bucket_of_term, buckets, results);
    });
}

// Sums encoded counts by term and cell. A row is one appearance of a term, with its entries.
class CountAdder {
   public:
    // Reads the rows. `weights` (cells,) say how much each cell's df counts towards a term's.
    CountAdder(std::string_view terms, std::string_view numbers, const double* weights,
               int64_t cells)
        : numbers_(numbers), cells_(cells) {
        if (terms.size() >= INT32_MAX) throw TermsTooLarge();
        if (numbers.size() / 4 >= INT32_MAX) throw std::bad_alloc();
        bytes_.reserve(terms.size() + 1), append(bytes_, terms);
        rows_.resize(numbers.size() / 4 + 2);
        Row* row = rows_.data();
        *row = {0, 0, 0};
        uint64_t end = 0;
        each_entry([&](Entry entry) {
            const bool is_first = entry.head > 0;
            if (entry.cell >= cells_ || (end += entry.head - is_first) > terms.size())
                throw Malformed();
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

    std::string_view numbers_;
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
        const auto* at = reinterpret_cast<const uint8_t*>(numbers_.data());
        for (const uint8_t* end = at + numbers_.size(); at < end;) use(Entry::read(at, end));
    }

    // Sets `first_row_` for each row, and returns the first row of each term.
    Array<uint32_t> find_first_rows() {
        // Unlike `StringTable`, it copies no term, so it is small enough for the cache.
        struct Slot {
            uint32_t hash, row;
        };
        const size_t size = rows_.size(), capacity = 2 * size;
        Array<Slot> slots(capacity, Slot{0, 0});
        Array<uint32_t> hashes(size + LOOKAHEAD, 0), firsts;
        auto home = [&](uint32_t row) { return hashes[row] * uint64_t(capacity) >> 32; };
        for (uint32_t row = 1; row < size; row++) hashes[row] = padded_hash(term_of(row)) >> 32;
        first_row_.resize(size), firsts.reserve(size);
        for (uint32_t row = 1; row < size; row++) {
            __builtin_prefetch(&slots[home(row + LOOKAHEAD)]);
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

    void sort_by_term(Array<uint32_t>& rows) const {
        struct Item {
            uint64_t first_bytes;
            uint32_t row;
        };
        Array<Item> items(rows.size());
        for (size_t i = 0; i < rows.size(); i++) {
            std::string_view term = term_of(rows[i]);
            items[i] = {__builtin_bswap64(load_prefix(term.data(), term.size())), rows[i]};
        }
        std::sort(items.begin(), items.end(), [&](const Item& a, const Item& b) {
            if (a.first_bytes != b.first_bytes) return a.first_bytes < b.first_bytes;
            return term_of(a.row) < term_of(b.row);
        });
        for (size_t i = 0; i < rows.size(); i++) rows[i] = items[i].row;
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

// Sums the strings of `terms` and `numbers`, end to end. For the results, see `CountAdder::sum`.
EXPORT Status sum_counts(const StringsView* terms, const StringsView* numbers,
                         const double* weights, int64_t cells, double min_df, int32_t sort,
                         Result* results) {
    return guarded([&] {
        CountAdder(terms->joined(), numbers->joined(), weights, cells).sum(min_df, sort, results);
    });
}
