// Tokenize texts, and count or look up their n-grams.
#include "counting.h"
#include "ngram_index.h"
#include "tokenizer.h"

template <class LookUp>
static Array<int32_t> number_strings(const StringTable& table, const StringsView& strings,
                                     LookUp look_up) {
    Array<int32_t> ids;
    ids.reserve(strings.count);
    Key keys[64];
    for (int64_t start = 0; start < strings.count; start += 64) {
        size_t count = std::min<int64_t>(64, strings.count - start);
        const char* limit = strings.data + strings.offsets[strings.count];
        for (size_t i = 0; i < count; i++) keys[i] = Key::within(strings[start + i], limit);
        number_keys(table, keys, count, ids, look_up);
    }
    return ids;
}

EXPORT void release(std::shared_ptr<void>* owner) { delete owner; }

// Results: the distinct words' offsets and bytes, each token's word, and each text's first token.
EXPORT Status tokenize(const TokenizerSettings* settings, const StringsView* texts,
                       Result* results) {
    return guarded([&] {
        size_t bytes = texts->offsets[texts->count] - texts->offsets[0];
        Tokenizer tokenizer(*settings);
        StringTable words(std::min<size_t>(bytes / 8, 30000));
        Array<int32_t> ids;
        Array<int64_t> offsets{0};
        ids.reserve(bytes / 4);
        for (int64_t text = 0; text < texts->count; text++) {
            tokenizer.tokenize((*texts)[text], [&](const Key* keys, size_t count) {
                number_keys(words, keys, count, ids,
                            [&](const Key& key) { return words.insert(key); });
            });
            offsets.push_back(ids.size());
        }
        results[0].take(words.strings.offsets), results[1].take(words.strings.data);
        results[2].take(ids), results[3].take(offsets);
    });
}

// Results: the distinct strings' offsets and bytes, and each string's number among them.
EXPORT Status factorize(const StringsView* strings, Result* results) {
    return guarded([&] {
        StringTable table(strings->count / 2);
        auto ids =
            number_strings(table, *strings, [&](const Key& key) { return table.insert(key); });
        results[0].take(table.strings.offsets), results[1].take(table.strings.data),
            results[2].take(ids);
    });
}

// `affixes` are the terms' prefix and their separator. Results: the members of `TermCounts`.
EXPORT Status count_ngrams(const TokensView* tokens, const GroupsView* groups,
                           const StringsView* affixes, int32_t min_n, int32_t max_n,
                           Result* results) {
    return guarded([&] {
        TermCounts out =
            NgramCounter(*tokens, *groups, (*affixes)[0], (*affixes)[1]).count(min_n, max_n);
        if (out.terms.data.size() >= INT32_MAX) throw TermsTooLarge();
        results[0].take(out.terms.offsets), results[1].take(out.terms.data),
            results[2].take(out.offsets);
        results[3].take(out.groups), results[4].take(out.tf), results[5].take(out.df);
    });
}

// The one result holds the index.
EXPORT Status build_index(const StringsView* terms, const StringsView* affixes, int32_t min_n,
                          int32_t max_n, Result* result) {
    return guarded([&] {
        auto index =
            std::make_shared<NgramIndex>(*terms, (*affixes)[0], (*affixes)[1], min_n, max_n);
        *result = {index.get(), 1, new std::shared_ptr<void>(index)};
    });
}

// Results: the offsets, columns and counts of a (documents, terms) matrix in CSR form.
EXPORT Status vectorise(const NgramIndex* index, const TokensView* tokens, Result* results) {
    return guarded([&] {
        auto known = number_strings(index->words, tokens->words,
                                    [&](const Key& key) { return index->words.find(key); });
        ColumnCounts counter;
        counter.reserve(index->columns);
        Array<int32_t> offsets{0}, columns, counts;
        columns.reserve(2 * tokens->size()), counts.reserve(2 * tokens->size());
        Array<int32_t> ids, nodes, found;
        for (int64_t doc = 0; doc < tokens->docs; doc++) {
            found.clear();
            for (int64_t text = tokens->doc_offsets[doc]; text < tokens->doc_offsets[doc + 1];
                 text++) {
                ids.assign(tokens->ids + tokens->text_offsets[text],
                           tokens->ids + tokens->text_offsets[text + 1]);
                for (int32_t& id : ids) id = known[id];
                index->match(ids, nodes, found);
            }
            size_t size = columns.size();
            columns.resize(size + found.size()), counts.resize(size + found.size());
            counter.in_ascending_order(found, [&](int32_t column, int32_t count) {
                columns[size] = column, counts[size++] = count;
            });
            columns.resize(size), counts.resize(size);
            if (columns.size() >= INT32_MAX) throw std::bad_alloc();
            offsets.push_back(columns.size());
        }
        results[0].take(offsets), results[1].take(columns), results[2].take(counts);
    });
}
