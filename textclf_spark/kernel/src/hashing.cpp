// Hashes of strings, and MinHash signatures.
#include <algorithm>

#include "interface.h"

// The same as `core.hashing.hash_strings`, bit for bit.
EXPORT Status hash_strings(const StringsView* strings, uint64_t* hashes) {
    constexpr uint64_t GOLDEN = 0x9E3779B97F4A7C15;
    const char* limit = strings->data + strings->offsets[strings->count];
    for (int64_t i = 0; i < strings->count; i++) {
        uint64_t sum = GOLDEN;
        for (std::string_view rest = (*strings)[i]; !rest.empty();
             rest.remove_prefix(std::min<size_t>(8, rest.size()))) {
            char copy[8] = {};
            const char* start = limit - rest.data() >= 8 ? rest.data() : (rest.copy(copy, 8), copy);
            sum += mix(load_prefix(start, rest.size()) + rest.size() * GOLDEN);
        }
        hashes[i] = mix(sum);
    }
    return OK;
}

// Fills `minima` (rows, 64) with the least product of each of 64 factors and a row's values.
#if defined(__x86_64__) && defined(__GLIBC__)
__attribute__((target_clones("avx2", "default")))
#endif
static void least_products(const uint32_t* values, int64_t count, const uint32_t* factors,
                           uint32_t* minima) {
    uint32_t least[64];
    std::fill_n(least, 64, UINT32_MAX);
    for (int64_t i = 0; i < count; i++) {
        for (int k = 0; k < 64; k++) least[k] = std::min(least[k], values[i] * factors[k]);
    }
    std::copy_n(least, 64, minima);
}

EXPORT Status min_hashes(const uint32_t* values, const int64_t* offsets, int64_t rows,
                         const uint32_t* factors, uint32_t* minima) {
    for (int64_t row = 0; row < rows; row++) {
        least_products(values + offsets[row], offsets[row + 1] - offsets[row], factors,
                       minima + 64 * row);
    }
    return OK;
}
