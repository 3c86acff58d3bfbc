// Count the n-grams of tokenized texts, by group of documents.
//
// The method is a radix sort, since a hash table of n-grams would miss the cache at most tokens.
// Sorting the tokens by word brings together each word's occurrences. Sorting those, stably, by the
// word before them does the same for pairs, and so on. The documents are laid out group by group,
// so each n-gram's occurrences stay in order of group and document, and one scan counts them.
#pragma once

#include <algorithm>
#include <numeric>
#include <string>

#include "interface.h"

// Texts as word numbers, and which texts make up each document.
struct TokensView {
    StringsView words;
    const int32_t* ids;
    const int64_t* text_offsets;  // (texts + 1,) into `ids`
    const int64_t* doc_offsets;   // (docs + 1,) into the texts
    int64_t docs;

    int64_t size() const { return text_offsets[doc_offsets[docs]]; }
    int64_t size_of(int64_t doc) const {
        return text_offsets[doc_offsets[doc + 1]] - text_offsets[doc_offsets[doc]];
    }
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
    Array<int64_t> offsets{0};
    Array<int32_t> groups, tf, df;
};

class NgramCounter {
   public:
    NgramCounter(const TokensView& tokens, const GroupsView& groups, std::string_view prefix,
                 std::string_view separator)
        : words_(tokens.words),
          prefix_(prefix),
          separator_(separator),
          no_word_(tokens.words.count) {
        lay_out(tokens, groups);
        sort_by_word();
    }

    TermCounts count(int32_t min_n, int32_t max_n) {
        TermCounts out, too_short;
        reserve(min_n, max_n, out), too_short.terms.data.reserve(1);
        for (int32_t n = 1; n <= max_n; n++) {
            TermCounts& counts = n < min_n ? too_short : out;
            if (n > 1) sort_by_word_before();
            if (n == max_n) Array<Occurrence>().swap(longer_), Array<int32_t>().swap(sequence_);
            for (int32_t word = 0; word < no_word_; word++) {
                if (starts_[word] == ends_[word]) continue;
                count_run(&sorted_[starts_[word]], ends_[word] - starts_[word], counts);
                spell(word, counts.terms);
            }
            shorter_terms_ = &counts.terms;
        }
        return out;
    }

   private:
    // Each document starts at a multiple of this, so a small table gives a position's document.
    static constexpr uint32_t BLOCK = 16;
    static constexpr size_t FAR_AHEAD = 48;  // `LOOKAHEAD`, for loops with very short steps.
    struct Membership {
        int32_t number, group;
    };
    // An n-gram in `sequence_`. Its suffix is the term that is left without its first word.
    struct Occurrence {
        uint32_t position;
        int32_t suffix;
    };

    const StringsView words_;
    const std::string_view prefix_, separator_;
    const int32_t no_word_;    // Stands before each text, and pads each document.
    Array<int32_t> sequence_;  // The words of each group's documents, one group after another.
    Array<Membership> membership_of_block_;
    // The n-grams that start with word w are those of `sorted_` from starts_[w] to ends_[w].
    Array<Occurrence> sorted_, longer_;
    Array<uint32_t> starts_, ends_;
    Array<int32_t> suffixes_;
    const Strings* shorter_terms_ = nullptr;
    std::string first_word_;

    // Growing copies the result, so guess its size from what is usual in text.
    void reserve(int32_t min_n, int32_t max_n, TermCounts& out) const {
        double entries = 1;
        for (int32_t n = min_n; n <= std::min(max_n, 4); n++)
            entries += sequence_.size() * std::min(0.13 * n * n, 1.0);
        const size_t terms = 0.6 * entries + 1;
        for (auto* column : {&out.groups, &out.tf, &out.df}) column->reserve(entries);
        out.offsets.reserve(terms), out.terms.offsets.reserve(terms);
        out.terms.data.reserve(terms * 5 * (std::min(max_n, 4) + 1));
    }

    void lay_out(const TokensView& tokens, const GroupsView& groups) {
        auto blocks_of = [&](int32_t doc) {
            int64_t texts = tokens.doc_offsets[doc + 1] - tokens.doc_offsets[doc];
            return (tokens.size_of(doc) + texts + BLOCK - 1) / BLOCK;
        };
        int64_t blocks = 0;
        for (int64_t i = 0; i < groups.offsets[groups.count]; i++)
            blocks += blocks_of(groups.docs[i]);
        if (blocks >= INT32_MAX / BLOCK) throw std::bad_alloc();
        sequence_.resize(BLOCK * blocks), membership_of_block_.reserve(blocks);
        int32_t* out = sequence_.data();
        for (int32_t group = 0; group < groups.count; group++) {
            for (int32_t i = groups.offsets[group]; i < groups.offsets[group + 1]; i++) {
                const int32_t doc = groups.docs[i];
                int32_t* end = out + BLOCK * blocks_of(doc);
                for (auto text = tokens.doc_offsets[doc]; text < tokens.doc_offsets[doc + 1];
                     text++) {
                    *out++ = no_word_;
                    out = std::copy(tokens.ids + tokens.text_offsets[text],
                                    tokens.ids + tokens.text_offsets[text + 1], out);
                }
                out = std::fill_n(out, end - out, no_word_);
                membership_of_block_.resize((end - sequence_.data()) / BLOCK, {i, group});
            }
        }
    }

    void sort_by_word() {
        starts_.assign(no_word_ + size_t(2), 0);
        for (int32_t word : sequence_) starts_[word + 1]++;
        starts_.back() += FAR_AHEAD;
        std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
        sorted_.resize(starts_.back()), ends_ = starts_;
        scatter(sequence_.data(), sequence_.size(), ends_.data(), sorted_.data(),
                [](uint32_t position) { return Occurrence{position, 0}; });
        fill_gaps();
    }

    // Goes from the n-grams, which `count_run` has made into suffixes, to the (n + 1)-grams.
    void sort_by_word_before() {
        longer_.resize(sorted_.size());
        Array<uint32_t> longer_ends = starts_;
        constexpr size_t PIECE = 2048;
        int32_t before[PIECE];
        for (int32_t word = 0; word < no_word_; word++) {
            for (size_t start = starts_[word]; start < ends_[word]; start += PIECE) {
                const Occurrence* piece = &sorted_[start];
                const size_t size = std::min(PIECE, ends_[word] - start);
                for (size_t i = 0; i < size; i++) {
                    __builtin_prefetch(&sequence_[piece[i + FAR_AHEAD].position]);
                    before[i] = sequence_[piece[i].position];
                }
                scatter(before, size, longer_ends.data(), longer_.data(),
                        [&](size_t i) { return piece[i]; });
            }
        }
        std::swap(sorted_, longer_), std::swap(ends_, longer_ends);
        fill_gaps();
    }

    // Appends `occurrence(i)` to the run of `words[i]`, for each i.
    template <class Make>
    static void scatter(const int32_t* words, size_t size, uint32_t* ends, Occurrence* runs,
                        Make occurrence) {
        for (size_t i = 0; i < size; i++) {
            __builtin_prefetch(runs + ends[words[std::min(i + FAR_AHEAD, size - 1)]] + 1, 1);
            runs[ends[words[i]]++] = occurrence(i);
        }
    }

    // Prefetching reads past the end of a run, so what lies between runs must be valid too.
    void fill_gaps() {
        for (int64_t word = 0; word <= no_word_; word++)
            std::fill(sorted_.data() + ends_[word], sorted_.data() + starts_[word + 1],
                      Occurrence{});
    }

    // Counts the n-grams that start with one word, and lists them in `suffixes_`. Each occurrence
    // becomes that of the (n + 1)-gram which it ends. Whether a term or an entry is complete is
    // unpredictable, so each step overwrites the current one without a branch.
    void count_run(Occurrence* run, size_t size, TermCounts& out) {
        const int64_t first_term = out.terms.size(), first_entry = out.groups.size();
        if (std::max(first_term, first_entry) + size >= INT32_MAX) throw std::bad_alloc();
        for (auto* column : {&out.groups, &out.tf, &out.df}) column->resize(first_entry + size);
        out.offsets.resize(first_term + size + 1), suffixes_.resize(size);
        int32_t *groups = out.groups.data(), *tfs = out.tf.data(), *dfs = out.df.data();
        int64_t *ends = &out.offsets[first_term + 1], term = -1, entry = first_entry - 1;
        int32_t *suffixes = suffixes_.data(), suffix = NONE, tf = 0, df = 0;
        Membership last{NONE, NONE};
        for (size_t i = 0; i < size; i++) {
            __builtin_prefetch(&membership_of_block_[run[i + LOOKAHEAD].position / BLOCK]);
            const Occurrence at = run[i];
            const Membership member = membership_of_block_[at.position / BLOCK];
            const bool new_term = at.suffix != suffix;
            const bool new_entry = new_term | (member.group != last.group);
            term += new_term, entry += new_entry;
            const int32_t keep = int32_t(new_entry) - 1;
            tf = (tf & keep) + 1, df = (df & keep) + (new_term | (member.number != last.number));
            groups[entry] = member.group, tfs[entry] = tf, dfs[entry] = df;
            suffixes[term] = suffix = at.suffix, ends[term] = entry + 1, last = member;
            run[i] = {at.position - 1, int32_t(first_term + term)};
        }
        for (auto* column : {&out.groups, &out.tf, &out.df}) column->resize(entry + 1);
        out.offsets.resize(first_term + term + 2), suffixes_.resize(term + 1);
    }

    // Appends the terms that `word` makes with each of `suffixes_`.
    void spell(int32_t word, Strings& terms) {
        first_word_.assign(prefix_).append(words_[word]);
        if (!shorter_terms_) return terms.push_back(first_word_);
        const size_t head = first_word_.append(separator_).size(), first = terms.size();
        first_word_.append(COPY_PADDING, 0);
        terms.offsets.resize(first + suffixes_.size() + 1);
        const int64_t* shorter = shorter_terms_->offsets.data();
        int64_t* offsets = &terms.offsets[first];
        for (size_t i = 0; i < suffixes_.size(); i++) {
            const int64_t* suffix = shorter + suffixes_[i];
            __builtin_prefetch(shorter_terms_->data.data() + suffix[0]);
            offsets[i + 1] = offsets[i] + head + suffix[1] - suffix[0] - prefix_.size();
        }
        if (terms.offsets.back() >= INT32_MAX) throw TermsTooLarge();
        terms.data.resize(terms.offsets.back());
        const char* source = shorter_terms_->data.data() + prefix_.size();
        for (size_t i = 0; i < suffixes_.size(); i++) {
            char* term = terms.data.data() + offsets[i];
            copy_padded(term, first_word_.data(), head);
            copy_padded(term + head, source + shorter[suffixes_[i]],
                        offsets[i + 1] - offsets[i] - head);
        }
        terms.data.resize(terms.offsets.back());
    }
};
