// The tokenizers of features/tokenizers.py, one text at a time.
//
// A text is cut into chunks at ASCII separators. A chunk of ASCII letters and digits is one token.
// Any other is folded and then cut by the rules of features/token_boundaries.py. All knowledge of
// Unicode comes from Python, which is asked once for each distinct code point, and once for each
// distinct chunk whose characters cannot be folded one by one.
#pragma once

#include <algorithm>
#include <atomic>
#include <string>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "interface.h"

// The constants of features/characters.py.
enum CharClass {
    OTHER,
    SPACE,
    LETTER,
    UNSPACED,
    MARK,
    SYMBOL,
    EMOJI,
    SKIN_TONE,
    FLAG_HALF,
    TAG,
    JOINER,
    SELECTOR
};
enum Rule { WORDS, WHITESPACE, PUNCTUATION };

struct TokenizerSettings {
    int32_t rule, keep_case, delete_joiners;
    // For each byte: 0 for a separator, a letter or digit as it is folded, and otherwise 0x80.
    uint8_t bytes[256];
    // Sets `folded` to the one code point that `code` always folds to, if there is one.
    void (*describe)(uint32_t code, int32_t keep_case, int32_t* char_class, int32_t* folded);
    // Sets `count` to the number of the chunk's folded code points, and writes up to `room`.
    void (*fold)(const char* chunk, int64_t size, int32_t keep_case, uint32_t* codes, int64_t room,
                 int64_t* count);
};

class Tokenizer {
   public:
    explicit Tokenizer(const TokenizerSettings& settings) : settings_(settings) {
        only_words_ = std::count(settings.bytes, settings.bytes + 0x80, 0x80) == 0;
    }

    // Calls `use(keys, count)` on the text's tokens in order, a cache-sized block at a time.
    template <class Use>
    void tokenize(std::string_view text, Use use) {
        while (!text.empty()) {
            size_t end = std::min(text.size(), BLOCK);
            while (end < text.size() && settings_.bytes[uint8_t(text[end])]) end++;
            tokenize_block(text.substr(0, end));
            use(keys_.data(), keys_.size());
            text.remove_prefix(end);
        }
    }

   private:
    static constexpr size_t BLOCK = 4096, PADDING = 16;
    static constexpr uint32_t CODE_POINTS = 0x110000, NO_CODE = CODE_POINTS;
    struct Character {
        uint32_t folded;
        CharClass char_class;
    };
    struct ByteMasks {
        uint64_t inside = 0;     // A bit for each byte that is no separator.
        uint64_t not_plain = 0;  // Not 0 if one of those is no ASCII letter or digit.
    };
    struct Span {
        size_t start, end;
    };

    const TokenizerSettings& settings_;
    bool only_words_;     // Whether all ASCII but letters and digits separates tokens.
    std::string buffer_;  // The block, folded byte by byte, and then the tokens of other chunks.
    size_t used_ = 0;
    std::vector<size_t> edges_;
    std::vector<Span> spans_;
    std::vector<Key> keys_;
    std::string joined_;
    std::vector<uint32_t> codes_;
    StringTable hard_chunks_;
    std::vector<std::vector<uint32_t>> hard_codes_;

    void tokenize_block(std::string_view block) {
        used_ = 0;
        reserve(block.size());
        if (edges_.size() < block.size() + 2) edges_.resize(block.size() + 2);
        size_t count = 0, *edges = edges_.data();
        uint64_t not_plain = 0, was_inside = 0;
        for (size_t start = 0; start < block.size(); start += 64) {
            ByteMasks masks = fold_bytes(block.substr(start, 64), &buffer_[start]);
            not_plain |= masks.not_plain;
            uint64_t changes = masks.inside ^ (masks.inside << 1 | was_inside);
            for (; changes; changes &= changes - 1)
                edges[count++] = start + __builtin_ctzll(changes);
            was_inside = masks.inside >> 63;
        }
        edges[count] = used_ = block.size();
        count += was_inside;
        if (!not_plain) {
            keys_.resize(count / 2);
            for (size_t i = 0; i < count; i += 2) keys_[i / 2] = key_of({edges[i], edges[i + 1]});
            return;
        }
        spans_.clear();
        for (size_t i = 0; i < count; i += 2) {
            Span chunk{edges[i], edges[i + 1]};
            if (is_plain(chunk)) {
                spans_.push_back(chunk);
            } else {
                fold(without_joiners(block.substr(chunk.start, chunk.end - chunk.start)));
                apply_rule();
            }
        }
        keys_.resize(spans_.size());
        for (size_t i = 0; i < spans_.size(); i++) keys_[i] = key_of(spans_[i]);
    }

    // Translates up to 64 bytes by `settings_.bytes`.
    ByteMasks fold_bytes(std::string_view bytes, char* folded) const {
        ByteMasks masks;
        uint64_t left = ~uint64_t(0) >> (64 - bytes.size());
#ifdef __SSE2__
        // Letters, digits and spaces are alike for every tokenizer, so they go 16 at a time.
        using Bytes = uint8_t __attribute__((vector_size(16)));
        auto bits = [](Bytes mask) { return uint64_t(_mm_movemask_epi8(__m128i(mask))); };
        const uint8_t case_bit = settings_.keep_case ? 0 : 0x20;
        for (size_t at = 0; at + 16 <= bytes.size(); at += 16) {
            Bytes some;
            std::memcpy(&some, &bytes[at], 16);
            Bytes letters = Bytes((some | 0x20) - 'a' < 26), digits = Bytes(some - '0' < 10);
            Bytes done = letters | digits | Bytes(only_words_ ? some < 0x80 : some == ' ');
            some = (some & (letters | digits)) | (letters & case_bit);
            std::memcpy(folded + at, &some, 16);
            masks.inside |= bits(letters | digits) << at, left ^= bits(done) << at;
        }
#endif
        for (; left; left &= left - 1) {
            size_t at = __builtin_ctzll(left);
            uint8_t byte = folded[at] = settings_.bytes[uint8_t(bytes[at])];
            masks.inside |= uint64_t(byte != 0) << at, masks.not_plain |= byte & 0x80;
        }
        return masks;
    }

    Key key_of(Span span) const {
        return Key::padded({buffer_.data() + span.start, span.end - span.start});
    }

    void reserve(size_t more) {
        if (buffer_.size() < used_ + more + PADDING) buffer_.resize(2 * (used_ + more + PADDING));
    }

    bool is_plain(Span chunk) const {
        uint64_t bytes = 0;
        for (size_t at = chunk.start; at < chunk.end; at += 8)
            bytes |= load_prefix(&buffer_[at], chunk.end - at);
        return !(bytes & 0x8080808080808080);
    }

    // What Python says of a code point. Its answers are kept for the life of the process.
    Character describe(uint32_t code) const {
        static std::atomic<uint32_t> known[2][CODE_POINTS];
        std::atomic<uint32_t>& entry = known[settings_.keep_case != 0][code];
        uint32_t packed = entry.load(std::memory_order_relaxed);
        if (!packed) {
            int32_t char_class = NONE, folded = NO_CODE;
            settings_.describe(code, settings_.keep_case, &char_class, &folded);
            if (char_class == NONE) throw CallbackFailed();
            entry.store(packed = uint32_t(char_class + 1) << 24 | folded,
                        std::memory_order_relaxed);
        }
        return {packed & 0xFFFFFF, CharClass((packed >> 24) - 1)};
    }

    // Reads one code point and advances `at`. Returns NO_CODE if the bytes are not valid UTF-8.
    static uint32_t decode(std::string_view text, size_t& at) {
        static constexpr uint32_t SMALLEST[] = {0, 0x80, 0x800, 0x10000};
        uint32_t code = uint8_t(text[at++]);
        if (code < 0x80) return code;
        size_t more = code >= 0xF0 ? 3 : code >= 0xE0 ? 2 : 1;
        if (code < 0xC0 || code > 0xF4 || at + more > text.size()) return NO_CODE;
        code &= 0x3F >> more;
        for (size_t i = 0; i < more; i++) {
            uint8_t byte = text[at++];
            if ((byte & 0xC0) != 0x80) return NO_CODE;
            code = code << 6 | (byte & 0x3F);
        }
        bool surrogate = code >= 0xD800 && code <= 0xDFFF;
        return code < SMALLEST[more] || code >= CODE_POINTS || surrogate ? NO_CODE : code;
    }

    void append(uint32_t code) {
        size_t more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
        static constexpr uint8_t LEAD[] = {0, 0xC0, 0xE0, 0xF0};
        char* out = &buffer_[used_];
        *out++ = LEAD[more] | code >> 6 * more;
        for (size_t i = more; i > 0; i--) *out++ = 0x80 | (code >> 6 * (i - 1) & 0x3F);
        spans_.back().end = used_ += more + 1;
    }

    // As `characters.delete_joiners`, if the settings ask for it.
    std::string_view without_joiners(std::string_view chunk) {
        if (!settings_.delete_joiners) return chunk;
        for (std::string_view joiner : {"\xC2\xAD", "\xE2\x81\xA0", "\xEF\xBB\xBF"}) {
            if (chunk.find(joiner) == chunk.npos) continue;
            std::string rest;
            for (size_t start = 0, end; start <= chunk.size(); start = end + joiner.size()) {
                end = std::min(chunk.find(joiner, start), chunk.size());
                rest += chunk.substr(start, end - start);
            }
            chunk = joined_ = std::move(rest);
        }
        return chunk;
    }

    // Sets `codes_` to the chunk's code points after NFKC and case folding.
    void fold(std::string_view chunk) {
        codes_.clear();
        for (size_t at = 0; at < chunk.size();) {
            uint32_t code = decode(chunk, at);
            if (code != NO_CODE) code = describe(code).folded;
            if (code == NO_CODE) return fold_in_python(chunk);
            codes_.push_back(code);
        }
    }

    void fold_in_python(std::string_view chunk) {
        size_t id = hard_chunks_.insert(Key::within(chunk, chunk.data() + chunk.size()));
        if (id == hard_codes_.size()) {
            int64_t count = chunk.size();
            do {
                codes_.resize(count);
                count = NONE;
                settings_.fold(chunk.data(), chunk.size(), settings_.keep_case, codes_.data(),
                               codes_.size(), &count);
                if (count == NONE) throw CallbackFailed();
            } while (size_t(count) > codes_.size());
            hard_codes_.emplace_back(codes_.begin(), codes_.begin() + count);
        }
        codes_ = hard_codes_[id];
    }

    // Appends the tokens of `codes_` to `buffer_` and `spans_`.
    void apply_rule() {
        // What the token that is being read can still take.
        enum { NOTHING, IN_WORD, IN_CHARACTER, IN_EMOJI, AFTER_JOINER, IN_FLAG } state = NOTHING;
        reserve(4 * codes_.size());
        for (uint32_t code : codes_) {
            CharClass char_class = describe(code).char_class;
            if (settings_.rule == WHITESPACE && char_class != SPACE) char_class = LETTER;
            auto previous = state;
            bool inside = true, continues = false;
            switch (char_class) {
                case SELECTOR:
                    continue;
                case LETTER:
                    continues = previous == IN_WORD, state = IN_WORD;
                    break;
                case UNSPACED:
                    state = IN_CHARACTER;
                    break;
                case MARK:
                    inside = continues = previous == IN_WORD || previous == IN_CHARACTER;
                    break;
                case EMOJI:
                case SKIN_TONE:
                    if (previous == AFTER_JOINER) append(0x200D);
                    continues = previous == AFTER_JOINER ||
                                (previous == IN_EMOJI && char_class == SKIN_TONE);
                    state = IN_EMOJI;
                    break;
                case TAG:
                    inside = continues = previous == IN_EMOJI;
                    break;
                case JOINER:  // It belongs to the token only if an emoji follows.
                    state = previous == IN_EMOJI ? AFTER_JOINER : NOTHING;
                    continue;
                case FLAG_HALF:
                    continues = previous == IN_FLAG, state = continues ? NOTHING : IN_FLAG;
                    break;
                default:
                    inside = char_class == SYMBOL && settings_.rule == PUNCTUATION, state = NOTHING;
            }
            if (!inside) {
                state = NOTHING;
                continue;
            }
            if (!continues) spans_.push_back({used_, used_});
            append(code);
        }
    }
};
