// Hashes of strings, and MinHash signatures.
#include <algorithm>

#include "interface.h"
#include "tokenizer.h"

constexpr uint64_t GOLDEN = 0x9E3779B97F4A7C15;
constexpr int FACTORS = 64;

// The same as `core.hashing.hash_strings`, bit for bit. Up to 7 bytes after `text` are read, if
// they come before `limit`.
static inline uint64_t hash_string(std::string_view text, const char* limit) {
    uint64_t sum = GOLDEN;
    for (; !text.empty(); text.remove_prefix(std::min<size_t>(8, text.size()))) {
        char copy[8] = {};
        const char* start = limit - text.data() >= 8 ? text.data() : (text.copy(copy, 8), copy);
        sum += mix(load_prefix(start, text.size()) + text.size() * GOLDEN);
    }
    return mix(sum);
}

// The same hash of a token. Most are short, and their key already holds their bytes.
static inline uint64_t hash_token(const Key& key) {
    size_t size = key.text.size();
    if (size > 16) return hash_string(key.text, key.text.data() + size);
    // An empty group adds mix(0), which is 0. So no branch on the size is needed.
    size_t high_size = size - std::min<size_t>(size, 8);
    return mix(GOLDEN + mix(key.low + size * GOLDEN) + mix(key.high + high_size * GOLDEN));
}

EXPORT Status hash_strings(const StringsView* strings, uint64_t* hashes) {
    const char* limit = strings->data + strings->offsets[strings->count];
    for (int64_t i = 0; i < strings->count; i++) hashes[i] = hash_string((*strings)[i], limit);
    return OK;
}

// Lowers each of `minima` to the least product of its factor and one of the values.
#if defined(__x86_64__) && defined(__GLIBC__)
__attribute__((target_clones("avx2", "default")))
#endif
static void lower_minima(const uint32_t* values, size_t count, const uint32_t* factors,
                         uint32_t* minima) {
    uint32_t least[FACTORS];
    std::copy_n(minima, FACTORS, least);
    for (size_t i = 0; i < count; i++) {
        for (int k = 0; k < FACTORS; k++) least[k] = std::min(least[k], values[i] * factors[k]);
    }
    std::copy_n(least, FACTORS, minima);
}

// Fills `minima` (texts, FACTORS) with the least product of each factor and a text's shingles, as
// in auditing/duplicates/minhash.py. Words are hashed as they come, with no table to number them.
EXPORT Status min_hashes(const TokenizerSettings* settings, const StringsView* texts,
                         const uint32_t* factors, bool* has_words, uint32_t* minima) {
    return guarded([&] {
        Tokenizer tokenizer(*settings);
        Array<uint64_t> words;
        Array<uint32_t> shingles;
        for (int64_t text = 0; text < texts->count; text++, minima += FACTORS) {
            std::fill_n(minima, FACTORS, UINT32_MAX);
            has_words[text] = false;
            uint64_t previous = 0;  // The first word pairs with the text's start.
            tokenizer.tokenize((*texts)[text], [&](const Key* keys, size_t count) {
                // Short loops let the processor overlap the multiplications of several words.
                words.resize(count), shingles.resize(count);
                for (size_t i = 0; i < count; i++) words[i] = hash_token(keys[i]);
                for (size_t i = 0; i < count; i++) {
                    shingles[i] = mix(previous + words[i]) >> 32;
                    previous = mix(words[i]);
                }
                lower_minima(shingles.data(), count, factors, minima);
                has_words[text] |= count > 0;
            });
        }
    });
}
