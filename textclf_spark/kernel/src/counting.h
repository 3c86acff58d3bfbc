// Count the n-grams of tokenized texts, by group of documents.
#pragma once

#include <algorithm>

#include "interface.h"

// Texts as word numbers, and which texts make up each document.
struct TokensView {
    StringsView words;
    const int32_t* ids;
    const int64_t* text_offsets;  // (texts + 1,) into `ids`
    const int64_t* doc_offsets;   // (docs + 1,) into the texts
    int64_t docs;

    int64_t texts() const { return doc_offsets[docs]; }
    int64_t size() const { return text_offsets[texts()]; }
    int64_t doc_start(int64_t doc) const { return text_offsets[doc_offsets[doc]]; }
};

// The documents of each group. A document may be in several groups, or in none.
struct GroupsView {
    const int64_t* offsets;
    const int32_t* docs;
    int64_t count;
};

// A (terms, groups) matrix in CSR form. An entry holds its tf, and its df.
struct TermCounts {
    Strings terms;
    Array<int32_t> offsets{0}, groups, tf, df;
};

class NgramCounter {
   public:
    NgramCounter(const TokensView& tokens, std::string_view separator)
        : tokens_(tokens), separator_(separator), ids_(tokens.ids, tokens.ids + tokens.size()) {
        for (int64_t word = 0; word < tokens.words.count; word++)
            terms_.push_back(tokens.words[word]);
    }

    // Goes from the n-grams to the (n + 1)-grams.
    void extend() {
        // Growing is slow, so guess the number of distinct n-grams from what is usual in text.
        size_t expected = n_ == 1 ? ids_.size() / 4 : 3 * terms_.size();
        PairTable table(
            std::min({expected, ids_.size(), size_t(terms_.size() * tokens_.words.count)}));
        Array<Pair> pairs;
        pairs.reserve(ids_.size());
        for (int64_t text = 0; text < tokens_.texts(); text++) {
            int64_t start = tokens_.text_offsets[text], end = tokens_.text_offsets[text + 1];
            auto pair_at = [&](int64_t at) { return Pair{ids_[at], tokens_.ids[at + n_]}; };
            for (int64_t at = start; at < end; at++) {
                // This may look into the next text, whose pairs are then already on their way.
                if (at + LOOKAHEAD + n_ < ids_.size()) table.prefetch(pair_at(at + LOOKAHEAD));
                if (at + n_ >= end) {
                    ids_[at] = NONE;
                    continue;
                }
                Pair pair = pair_at(at);
                ids_[at] = table.insert(pair, pairs.size());
                if (size_t(ids_[at]) == pairs.size()) pairs.push_back(pair);
            }
        }
        spell(pairs);
        n_++;
    }

    // Appends a row to `out` for each n-gram that some group has.
    void count(const GroupsView& groups, std::string_view prefix, TermCounts& out) const {
        struct Sum {
            int32_t last_visit = NONE, tf = 0, df = 0, entries = 0;
        };
        struct Entry {
            int32_t term, tf, df;
        };
        Array<Sum> sums(terms_.size());
        Array<int32_t> seen(terms_.size() + 1);
        Array<Entry> entries;
        entries.reserve(ids_.size());
        std::vector<size_t> group_ends;
        for (int64_t group = 0; group < groups.count; group++) {
            size_t distinct = 0;
            for (int64_t visit = groups.offsets[group]; visit < groups.offsets[group + 1];
                 visit++) {
                int64_t start = tokens_.doc_start(groups.docs[visit]),
                        end = tokens_.doc_start(groups.docs[visit] + 1);
                for (int64_t at = start; at < end; at++) {
                    if (at + int64_t(LOOKAHEAD) < end) prefetch(sums, ids_[at + LOOKAHEAD]);
                    if (ids_[at] == NONE) continue;
                    Sum& sum = sums[ids_[at]];
                    seen[distinct] = ids_[at];
                    distinct += sum.tf++ == 0;
                    sum.df += sum.last_visit != visit;
                    sum.last_visit = visit;
                }
            }
            for (size_t i = 0; i < distinct; i++) {
                if (i + LOOKAHEAD < distinct) prefetch(sums, seen[i + LOOKAHEAD]);
                Sum& sum = sums[seen[i]];
                entries.push_back({seen[i], sum.tf, sum.df});
                sum.tf = sum.df = 0, sum.entries++;
            }
            group_ends.push_back(entries.size());
        }
        if (out.groups.size() + entries.size() >= INT32_MAX) throw std::bad_alloc();
        Array<int32_t> next_entry(sums.size());
        for (size_t term = 0; term < sums.size(); term++) next_entry[term] = sums[term].entries;
        append_terms(prefix, next_entry, out);
        for (auto* column : {&out.groups, &out.tf, &out.df}) column->resize(out.offsets.back());
        for (size_t group = 0, i = 0; group < group_ends.size(); group++) {
            for (; i < group_ends[group]; i++) {
                if (i + 2 * LOOKAHEAD < entries.size()) {
                    prefetch(next_entry, entries[i + 2 * LOOKAHEAD].term);
                    for (auto* column : {&out.groups, &out.tf, &out.df})
                        prefetch(*column, next_entry[entries[i + LOOKAHEAD].term]);
                }
                int32_t at = next_entry[entries[i].term]++;
                out.groups[at] = group, out.tf[at] = entries[i].tf, out.df[at] = entries[i].df;
            }
        }
    }

   private:
    const TokensView& tokens_;
    std::string_view separator_;
    Array<int32_t> ids_;  // The n-gram that starts at each token, or NONE near the end of a text.
    Strings terms_;
    int64_t n_ = 1;

    template <class T>
    static void prefetch(const Array<T>& array, int32_t id) {
        __builtin_prefetch(array.data() + std::max(id, 0));
    }

    void spell(const Array<Pair>& pairs) {
        Strings longer;
        longer.offsets.reserve(pairs.size() + 1);
        for (Pair pair : pairs) {
            size_t size =
                terms_[pair.prefix].size() + separator_.size() + tokens_.words[pair.word].size();
            longer.offsets.push_back(longer.offsets.back() + size);
        }
        if (longer.offsets.back() >= INT32_MAX) throw TermsTooLarge();
        longer.data.resize(longer.offsets.back());
        char* out = longer.data.data();
        for (Pair pair : pairs) {
            for (auto part : {terms_[pair.prefix], separator_, tokens_.words[pair.word]}) {
                out += part.copy(out, part.size());
            }
        }
        terms_ = std::move(longer);
    }

    // Appends the terms that have entries, and replaces each one's `sizes` by its first entry.
    void append_terms(std::string_view prefix, Array<int32_t>& sizes, TermCounts& out) const {
        out.terms.data.reserve(out.terms.data.size() + terms_.data.size() +
                               prefix.size() * terms_.size());
        out.terms.offsets.reserve(out.offsets.size() + terms_.size());
        out.offsets.reserve(out.offsets.size() + terms_.size());
        for (int64_t term = 0; term < terms_.size(); term++) {
            if (!sizes[term]) continue;
            append(out.terms.data, prefix);
            out.terms.push_back(terms_[term]);
            int32_t first = out.offsets.back();
            out.offsets.push_back(first + sizes[term]);
            sizes[term] = first;
        }
    }
};
