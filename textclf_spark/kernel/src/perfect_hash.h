// A table of fixed pairs in which every search is one probe.
//
// It is a perfect hash, as in PTHash (Pibiri and Trani, 2021). Pairs are hashed into small buckets,
// and each bucket has a "pilot": a number that sends its pairs to slots that no other pair has.
// The table is then nearly full, so that more of it stays in the cache, and a search has no branch.
#pragma once

#include <numeric>

#include "tables.h"

class PerfectPairTable {
   public:
    explicit PerfectPairTable(const Array<PairSlot>& items = {}) {
        while (!build(items)) seed_++;
    }

    // Returns the only slot that can hold the pair.
    const PairSlot* locate(Pair pair) const {
        const uint64_t hash = hash_of(pair);
        return &slots_[slot_of(hash, pilots_[bucket_of(hash)])];
    }

   private:
    uint64_t seed_ = 0;
    Array<uint16_t> pilots_;
    Array<PairSlot> slots_;

    uint64_t hash_of(Pair pair) const { return pair.hash() * (2 * seed_ + 1); }
    size_t bucket_of(uint64_t hash) const { return (hash >> 32) * pilots_.size() >> 32; }
    size_t slot_of(uint64_t hash, uint64_t pilot) const {
        return ((hash ^ pilot * 0x9E3779B97F4A7C15) * 0x94D049BB133111EB >> 32) * slots_.size() >>
               32;
    }

    // Returns false if some bucket has no pilot, which is very unlikely.
    bool build(const Array<PairSlot>& items) {
        pilots_.assign(items.size() / 3 + 1, 0);
        slots_.assign(items.size() + items.size() / 4 + 16, PairSlot{});
        Array<uint32_t> starts(pilots_.size() + 1, 0);
        for (const PairSlot& item : items) starts[bucket_of(hash_of(item.pair))]++;
        const uint32_t largest = *std::max_element(starts.begin(), starts.end());
        std::partial_sum(starts.begin(), starts.end(), starts.begin());
        Array<uint64_t> hashes(items.size());
        for (const PairSlot& item : items)
            hashes[--starts[bucket_of(hash_of(item.pair))]] = hash_of(item.pair);
        std::vector<bool> taken(slots_.size());
        // Large buckets go first, while many slots are free.
        for (uint32_t size = largest; size > 0; size--) {
            for (size_t bucket = 0; bucket < pilots_.size(); bucket++) {
                if (starts[bucket + 1] - starts[bucket] != size) continue;
                while (!take(&hashes[starts[bucket]], size, pilots_[bucket], taken)) {
                    if (++pilots_[bucket] == 0) return false;
                }
            }
        }
        for (const PairSlot& item : items) slots_[locate(item.pair) - slots_.data()] = item;
        return true;
    }

    // Marks the slots to which a pilot sends a bucket, unless one of them is taken.
    bool take(const uint64_t* hashes, size_t size, uint64_t pilot, std::vector<bool>& taken) const {
        size_t done = 0;
        for (; done < size && !taken[slot_of(hashes[done], pilot)]; done++)
            taken[slot_of(hashes[done], pilot)] = true;
        if (done == size) return true;
        while (done) taken[slot_of(hashes[--done], pilot)] = false;
        return false;
    }
};
