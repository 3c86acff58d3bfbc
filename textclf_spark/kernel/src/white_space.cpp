// Functions of texts that ignore how their ASCII white space is laid out.
#include <algorithm>
#include <array>

#include "interface.h"

namespace {

bool is_space(uint8_t byte) { return (byte == ' ') | (uint8_t(byte - '\t') <= '\r' - '\t'); }

// Table k holds the CRC-32 of a byte that k zero bytes follow, so that 16 bytes take one step.
constexpr auto CRC_TABLES = [] {
    std::array<std::array<uint32_t, 256>, 16> tables{};
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (auto& table : tables) {
            for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320 : 0);
            table[byte] = crc;
        }
    }
    return tables;
}();

// The same as zlib's `crc32`: it continues `crc`, the checksum of the bytes before these.
uint32_t update_crc(uint32_t crc, const uint8_t* bytes, size_t size) {
    crc = ~crc;
    for (; size >= 16; bytes += 16, size -= 16) {
        uint32_t next = 0;
        for (int i = 4; i < 16; i++) next ^= CRC_TABLES[15 - i][bytes[i]];
        for (int i = 0; i < 4; i++) next ^= CRC_TABLES[15 - i][bytes[i] ^ uint8_t(crc >> 8 * i)];
        crc = next;
    }
    for (; size; bytes++, size--) crc = crc >> 8 ^ CRC_TABLES[0][*bytes ^ uint8_t(crc)];
    return ~crc;
}

// Copies `text` without its white space to `kept`, and returns how many bytes that leaves.
size_t drop_white_space(std::string_view text, uint8_t* kept) {
    constexpr size_t BLOCK = 64;
    size_t size = 0, start = 0;
    for (; start + BLOCK <= text.size(); start += BLOCK) {
        // The first loop is vectorised. The second has no branch, and reads 8 bytes at a time.
        char is_kept[BLOCK];
        for (size_t i = 0; i < BLOCK; i++) is_kept[i] = !is_space(text[start + i]);
        for (size_t i = 0; i < BLOCK; i += 8) {
            uint64_t bytes = load_prefix(&text[start + i], 8), steps = load_prefix(is_kept + i, 8);
            for (int k = 0; k < 8; k++, bytes >>= 8, steps >>= 8) {
                kept[size] = uint8_t(bytes);
                size += uint8_t(steps);
            }
        }
    }
    for (uint8_t byte : text.substr(start)) {
        kept[size] = byte;
        size += !is_space(byte);
    }
    return size;
}

// Whether the only white space in `block` is lone spaces. It reads the byte before `block` too.
bool is_single_spaced(const char* block, size_t size) {
    uint8_t irregular = 0;
    for (const char* at = block; at < block + size; at++)
        irregular |= is_space(at[0]) & ((at[0] != ' ') | is_space(at[-1]));
    return !irregular;
}

// Writes `text` with its white space trimmed and collapsed, and returns the end of the output.
char* write_single_spaced(std::string_view text, char* out) {
    constexpr size_t BLOCK = 64;
    while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
    while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
    if (text.empty()) return out;
    *out++ = text[0];
    for (size_t start = 1; start < text.size(); start += BLOCK) {
        size_t size = std::min(BLOCK, text.size() - start);
        if (size == BLOCK && is_single_spaced(&text[start], BLOCK)) {
            out = std::copy_n(&text[start], BLOCK, out);
            continue;
        }
        for (size_t at = start; at < start + size; at++) {
            *out = is_space(text[at]) ? ' ' : text[at];
            out += !(is_space(text[at]) & is_space(text[at - 1]));
        }
    }
    return out;
}

}  // namespace

// Fills `checksums` with the CRC-32 of each text without its white space.
EXPORT Status fingerprints(const StringsView* texts, int64_t* checksums) {
    uint8_t kept[4096];
    for (int64_t i = 0; i < texts->count; i++) {
        std::string_view text = (*texts)[i];
        uint32_t crc = 0;
        for (size_t start = 0; start < text.size(); start += sizeof kept) {
            size_t size = drop_white_space(text.substr(start, sizeof kept), kept);
            crc = update_crc(crc, kept, size);
        }
        checksums[i] = crc;
    }
    return OK;
}

// Trims each text, and replaces each run of white space by a space. `data` has room for the texts.
EXPORT Status single_space(const StringsView* texts, int64_t* offsets, char* data) {
    offsets[0] = 0;
    for (int64_t i = 0; i < texts->count; i++)
        offsets[i + 1] = write_single_spaced((*texts)[i], data + offsets[i]) - data;
    return OK;
}
