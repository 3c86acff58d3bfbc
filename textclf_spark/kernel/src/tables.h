// Open-addressing hash tables that number strings and pairs. Keys are always compared in full, so
// a collision of hashes costs time but never merges two terms.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <new>
#include <string_view>
#include <vector>

constexpr int32_t NONE = -1;
// How many probes ahead a loop prefetches, so that their cache misses overlap.
constexpr size_t LOOKAHEAD = 16;

// How many bytes past a string the functions named `padded` may touch. An `Array` with any
// capacity has as many.
constexpr size_t COPY_PADDING = 32;

// Puts large arrays on huge pages, where random access needs far fewer address translations.
template <class T>
struct HugePageAllocator {
    using value_type = T;
    static constexpr size_t PAGE = 2 << 20;

    HugePageAllocator() = default;
    template <class U>
    HugePageAllocator(const HugePageAllocator<U>&) {}

    T* allocate(size_t count) {
        size_t bytes = count * sizeof(T) + COPY_PADDING;
        void* memory = nullptr;
        if (bytes < PAGE) {
            memory = std::malloc(bytes);
        } else if (posix_memalign(&memory, PAGE, bytes) == 0) {
#ifdef MADV_HUGEPAGE
            madvise(memory, bytes, MADV_HUGEPAGE);
#endif
        }
        if (!memory) throw std::bad_alloc();
        return static_cast<T*>(memory);
    }
    void deallocate(T* memory, size_t) { std::free(memory); }
    // `resize` then leaves numbers uninitialised, rather than clearing what is about to be written.
    template <class U>
    void construct(U* element) {
        new (element) U;
    }
    bool operator==(const HugePageAllocator&) const { return true; }
    bool operator!=(const HugePageAllocator&) const { return false; }
};

template <class T>
using Array = std::vector<T, HugePageAllocator<T>>;

// Like `array.insert(array.end(), ...)`, which with a custom allocator copies one by one.
template <class T, class Values>
void append(Array<T>& array, const Values& values) {
    if (values.empty()) return;
    array.resize(array.size() + values.size());
    std::memcpy(array.data() + array.size() - values.size(), values.data(),
                values.size() * sizeof(T));
}

// Strings in Arrow's layout, borrowed from the caller, who has checked the offsets.
struct StringsView {
    const int64_t* offsets;
    const char* data;
    int64_t count;

    std::string_view operator[](int64_t i) const {
        return {data + offsets[i], size_t(offsets[i + 1] - offsets[i])};
    }
    std::string_view joined() const {
        return {data + offsets[0], size_t(offsets[count] - offsets[0])};
    }
};

// Strings in Arrow's layout, owned by the kernel.
struct Strings {
    Array<int64_t> offsets{0};
    Array<char> data;

    int64_t size() const { return offsets.size() - 1; }
    std::string_view operator[](int64_t i) const {
        return {data.data() + offsets[i], size_t(offsets[i + 1] - offsets[i])};
    }
    void push_back(std::string_view text) {
        append(data, text);
        offsets.push_back(data.size());
    }
};

// SplitMix64's finaliser, as `core.hashing.mix`.
inline uint64_t mix(uint64_t x) {
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
    x = (x ^ x >> 27) * 0x94D049BB133111EB;
    return x ^ x >> 31;
}

// The first `length` bytes at `start`, up to 8, as a little-endian number. It reads all 8.
inline uint64_t load_prefix(const char* start, size_t length) {
    static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);
    // A table, because a shift by 64 is undefined and a branch on the length is unpredictable.
    static constexpr uint64_t MASKS[] = {0,          0xFF,         0xFFFF,         0xFFFFFF,
                                         0xFFFFFFFF, 0xFFFFFFFFFF, 0xFFFFFFFFFFFF, 0xFFFFFFFFFFFFFF,
                                         ~0ull};
    uint64_t bytes;
    std::memcpy(&bytes, start, 8);
    return bytes & MASKS[length < 8 ? length : 8];
}

// Bytes 8 * i to 8 * i + 8 of a string, for i up to 3, with 0 for those past its end. It reads
// all 8.
inline uint64_t masked_word(const char* start, size_t size, size_t i) {
    alignas(64) static constexpr uint64_t MASK[8] = {~0ull, ~0ull, ~0ull, ~0ull};
    const char* mask = reinterpret_cast<const char*>(MASK) + 32 - std::min<size_t>(size, 32);
    return load_prefix(start + 8 * i, 8) & load_prefix(mask + 8 * i, 8);
}

// The lengths of terms are unpredictable, so these three treat all short ones alike.
inline void copy_padded(char* to, const char* from, size_t size) {
    char bytes[COPY_PADDING];  // The padding of `from` may overlap `to`.
    if (size > COPY_PADDING) return void(std::memcpy(to, from, size));
    std::memcpy(bytes, from, COPY_PADDING), std::memcpy(to, bytes, COPY_PADDING);
}

inline bool padded_equal(std::string_view a, std::string_view b) {
    uint64_t differences = a.size() ^ b.size();
    for (size_t i = 0; i < 4; i++)
        differences |= masked_word(a.data(), a.size(), i) ^ masked_word(b.data(), b.size(), i);
    return !differences && (a.size() <= 32 || a == b);
}

inline uint64_t padded_hash(std::string_view text) {
    uint64_t hash = text.size();
    for (size_t i = 0; i < 4; i++)
        hash =
            ((hash ^ hash >> 32) + masked_word(text.data(), text.size(), i)) * 0x9E3779B97F4A7C15;
    for (size_t at = 32; at < text.size(); at += 8)
        hash = mix(hash) + load_prefix(text.data() + at, text.size() - at);
    return mix(hash);
}

// A string with its first 16 bytes as two numbers. Most words need no other comparison.
struct Key {
    uint64_t low, high, hash;
    std::string_view text;

    // The 16 bytes from the start of `text` must be readable.
    static Key padded(std::string_view text) { return from(text, text.data()); }

    // The bytes from `text` up to `limit` must be readable.
    static Key within(std::string_view text, const char* limit) {
        if (limit - text.data() >= 16) return padded(text);
        char copy[16] = {};
        text.copy(copy, 16);
        return from(text, copy);
    }

   private:
    static Key from(std::string_view text, const char* first_bytes) {
        size_t size = text.size();
        const uint64_t low = masked_word(first_bytes, size, 0),
                       high = masked_word(first_bytes, size, 1);
        uint64_t hash = low * 0x9E3779B97F4A7C15 + high * 0xC2B2AE3D27D4EB4F + size;
        for (size_t at = 16; at < size; at += 8) {
            hash = mix(hash) + load_prefix(text.data() + (at + 8 < size ? at : size - 8), 8);
        }
        return {low, high, (hash ^ hash >> 32) * 0xBF58476D1CE4E5B9, text};
    }
};

// What both tables share: a power-of-two array of slots, at most half full, probed linearly.
template <class Slot>
class Slots {
   protected:
    Array<Slot> slots_;
    int shift_;

    explicit Slots(size_t expected) { reset(expected); }
    void reset(size_t expected) {
        for (shift_ = 60; (size_t(1) << (64 - shift_)) < 2 * expected;) shift_--;
        slots_.assign(size_t(1) << (64 - shift_), Slot{});
    }
    bool full(size_t size) const {
        if (size >= INT32_MAX) throw std::bad_alloc();
        return 2 * size >= slots_.size();
    }
    size_t home(uint64_t hash) const { return hash >> shift_; }
    size_t next(size_t slot) const { return (slot + 1) & (slots_.size() - 1); }
};

struct StringSlot {
    uint64_t low = 0, high = 0, size = 0;
    int32_t id = NONE, value = NONE;
};

// Numbers distinct strings 0, 1, 2... in order of first occurrence.
class StringTable : Slots<StringSlot> {
   public:
    Strings strings;

    explicit StringTable(size_t expected = 0) : Slots(expected) {}
    void prefetch(const Key& key) const { __builtin_prefetch(&slots_[home(key.hash)]); }

    // Gives each string a value for `find`, once all are inserted.
    void set_values(const Array<int32_t>& values) {
        for (StringSlot& slot : slots_) slot.value = slot.id == NONE ? NONE : values[slot.id];
    }
    int32_t find(const Key& key) const { return slots_[locate(key)].value; }

    int32_t insert(const Key& key) {
        StringSlot& slot = slots_[locate(key)];
        if (slot.id != NONE) return slot.id;
        int32_t id = strings.size();
        slot = {key.low, key.high, key.text.size(), id};
        strings.push_back(key.text);
        if (full(strings.size())) grow();
        return id;
    }

   private:
    size_t locate(const Key& key) const {
        for (size_t at = home(key.hash);; at = next(at)) {
            const StringSlot& slot = slots_[at];
            bool alike =
                (slot.low == key.low) & (slot.high == key.high) & (slot.size == key.text.size());
            if (slot.id == NONE || (alike && (slot.size <= 16 || strings[slot.id] == key.text)))
                return at;
        }
    }
    void grow() {
        reset(2 * strings.size());
        for (int32_t id = 0; id < strings.size(); id++) {
            Key key = Key::within(strings[id], strings.data.data() + strings.data.size());
            slots_[locate(key)] = {key.low, key.high, key.text.size(), id};
        }
    }
};

// Appends `look_up` of each key to `ids`, with the table's slots prefetched.
template <class Ids, class LookUp>
void number_keys(const StringTable& table, const Key* keys, size_t count, Ids& ids,
                 LookUp look_up) {
    for (size_t i = 0; i < count; i++) table.prefetch(keys[i]);
    size_t start = ids.size();
    ids.resize(start + count);
    for (size_t i = 0; i < count; i++) ids[start + i] = look_up(keys[i]);
}

// An n-gram as two numbers: the (n - 1)-gram that starts it, and its last word.
struct Pair {
    int32_t prefix, word;

    bool operator==(Pair other) const { return (prefix == other.prefix) & (word == other.word); }
    uint64_t hash() const {
        uint64_t both = (uint64_t(uint32_t(prefix)) << 32 | uint32_t(word)) * 0x9E3779B97F4A7C15;
        return (both ^ both >> 32) * 0xBF58476D1CE4E5B9;
    }
};

struct PairSlot {
    Pair pair{NONE, NONE};
    int32_t value = NONE;
};

// Maps pairs to numbers that are not NONE.
class PairTable : Slots<PairSlot> {
    size_t size_ = 0;

   public:
    explicit PairTable(size_t expected = 0) : Slots(expected) {}

    Array<PairSlot> items() const {
        Array<PairSlot> items;
        items.reserve(size_);
        for (const PairSlot& slot : slots_) {
            if (slot.value != NONE) items.push_back(slot);
        }
        return items;
    }

    // Returns the pair's value, which is `value` if the pair is new.
    int32_t insert(Pair pair, int32_t value) {
        PairSlot& slot = slots_[locate(pair)];
        if (slot.value != NONE) return slot.value;
        slot = {pair, value};
        if (full(++size_)) grow();
        return value;
    }

   private:
    size_t locate(Pair pair) const {
        size_t at = home(pair.hash());
        while (!((slots_[at].pair == pair) | (slots_[at].value == NONE))) at = next(at);
        return at;
    }
    void grow() {
        Array<PairSlot> old = items();
        reset(2 * size_);
        for (const PairSlot& slot : old) slots_[locate(slot.pair)] = slot;
    }
};
