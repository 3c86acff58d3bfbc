// Encode counts for the shuffle, and sum them. counting/shuffle_format.py describes the format.
#include "count_adder.h"

// A (terms, cells) matrix in CSR form. `tf` and `df` hold integers of `count_bytes` bytes.
struct CountsView {
    StringsView terms;
    const int64_t* offsets;
    const int32_t* cells;
    const void *tf, *df;
    int64_t count_bytes;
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
    Strings columns[3];
    auto& [terms, keys, tf_and_df] = columns;
    for (Strings& column : columns) column.offsets.assign(buckets + 1, 0);
    for (int64_t term = 0; term < counts.terms.count; term++)
        terms.offsets[bucket_of_term[term] + 1] += counts.terms[term].size();
    int64_t *key_sizes = &keys.offsets[1], *count_sizes = &tf_and_df.offsets[1];
    each_entry([&](int64_t term, Entry entry) {
        key_sizes[bucket_of_term[term]] += entry.key().encoded_size();
        count_sizes[bucket_of_term[term]] += entry.counts().encoded_size() * entry.has_counts();
    });
    struct Cursors {
        char *terms, *keys, *counts;
    };
    Array<Cursors> next(buckets);
    for (Strings& column : columns) {
        std::partial_sum(column.offsets.begin(), column.offsets.end(), column.offsets.begin());
        column.data.resize(column.offsets.back());
    }
    for (int32_t bucket = 0; bucket < buckets; bucket++) {
        auto start = [&](Strings& column) { return column.data.data() + column.offsets[bucket]; };
        next[bucket] = {start(columns[0]), start(columns[1]), start(columns[2])};
    }
    const char* limit = counts.terms.data + counts.terms.offsets[counts.terms.count];
    for (int64_t i = 0; i < counts.terms.count; i++) {
        const std::string_view term = counts.terms[i];
        char*& at = next[bucket_of_term[i]].terms;
        const int64_t room = terms.data.data() + terms.offsets[bucket_of_term[i] + 1] - at;
        __builtin_prefetch(at + 64, 1);
        if (size_t(std::min<int64_t>(room, limit - term.data())) >= term.size() + COPY_PADDING) {
            copy_padded(at, term.data(), term.size());
        } else {
            term.copy(at, term.size());
        }
        at += term.size();
    }
    each_entry([&](int64_t term, Entry entry) {
        Cursors& at = next[bucket_of_term[term]];
        __builtin_prefetch(at.keys + 64, 1);
        entry.key().write(at.keys), entry.counts().write(at.counts, entry.has_counts());
    });
    for (Strings& column : columns)
        (results++)->take(column.offsets), (results++)->take(column.data);
}

// Every term must have an entry. Results: the offsets and bytes of each of the three columns.
EXPORT Status encode_counts(const CountsView* counts, const int32_t* bucket_of_term,
                            int32_t buckets, Result* results) {
    return guarded([&] {
        auto* encoder = counts->count_bytes == 4 ? encode<uint32_t> : encode<uint64_t>;
        encoder(*counts, bucket_of_term, buckets, results);
    });
}

// Sums the rows of the format's three columns. For the results, see `CountAdder::sum`.
EXPORT Status sum_counts(const StringsView* terms, const StringsView* keys,
                         const StringsView* counts, const double* weights, int64_t cells,
                         double min_df, int32_t sort, Result* results) {
    return guarded([&] {
        CountAdder(terms->joined(), keys->joined(), counts->joined(), weights, cells)
            .sum(min_df, sort, results);
    });
}
