// Write and read the entries of shuffled counts. counting/shuffle_format.py describes the format.
#pragma once

#include "interface.h"

// Two varints. Nearly always each is one byte, and then no branch depends on `wanted`.
struct VarintPair {
    uint64_t first, second;

    bool is_small() const { return (first | second) < 0x80; }

    size_t encoded_size() const {
        size_t size = 2;
        if (is_small()) return size;
        for (uint64_t number : {first, second}) {
            while (number >>= 7) size++;
        }
        return size;
    }

    // Writes at `at` and advances it. A pair that is not `wanted` must be small.
    void write(char*& at, bool wanted = true) const {
        if (is_small()) {
            char unwanted[2];
            char* const places[] = {unwanted, at};
            const uint16_t bytes = first | second << 8;
            std::memcpy(places[wanted], &bytes, 2), at += 2 * wanted;
            return;
        }
        for (uint64_t number : {first, second}) {
            for (; number >= 0x80; number >>= 7) *at++ = number | 0x80;
            *at++ = number;
        }
    }

    // Takes a pair off the front of `bytes`. If none is `wanted`, it returns two ones.
    static VarintPair read(std::string_view& bytes, bool wanted = true) {
        uint16_t both = 0x8080;
        if (bytes.size() >= 2) std::memcpy(&both, bytes.data(), 2);
        both = ((both ^ 0x0101) & -uint16_t(wanted)) ^ 0x0101;  // wanted ? both : 0x0101
        if (!(both & 0x8080))
            return bytes.remove_prefix(2 * wanted), VarintPair{both & 0xFFu, uint64_t(both >> 8)};
        auto number = [&] {
            uint64_t value = 0;
            for (int shift = 0; !bytes.empty() && shift < 63; shift += 7) {
                const uint8_t byte = bytes[0];
                bytes.remove_prefix(1), value |= uint64_t(byte & 0x7F) << shift;
                if (byte < 0x80) return value;
            }
            throw Malformed();
        };
        return {number(), number()};
    }
};

// A term's counts in one cell. `head` is 0, or in a term's first entry 1 + the term's size.
struct Entry {
    uint64_t head, cell, tf, df;

    bool has_counts() const { return (tf != 1) | (df != 1); }
    VarintPair key() const { return {head, 2 * cell + has_counts()}; }
    VarintPair counts() const { return {tf, df}; }

    static Entry read(std::string_view& keys, std::string_view& counts) {
        const auto [head, cell_and_flag] = VarintPair::read(keys);
        const auto [tf, df] = VarintPair::read(counts, cell_and_flag % 2);
        return {head, cell_and_flag / 2, tf, df};
    }
};
