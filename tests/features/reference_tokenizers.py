"""Slow reference tokenizers, written as regular expressions that share no product code."""

import unicodedata

import regex

SCRIPTS = (
    "Han Hiragana Katakana Bopomofo Yi Thai Lao Khmer Myanmar"
    " Tai_Le New_Tai_Lue Tai_Tham Tai_Viet Balinese Javanese"
)
# The listed characters are shared between scripts, so Unicode gives them to none.
IN_SCRIPTS = (
    "[ー〆〱-〵〼\ua9cf" + "".join(rf"\p{{Script={name}}}" for name in SCRIPTS.split()) + "]"
)
UNSPACED = rf"[[\p{{L}}\p{{N}}]&&{IN_SCRIPTS}]"
LETTER = rf"[[\p{{L}}\p{{N}}]--{IN_SCRIPTS}]"
PICTURE = r"[[\p{Emoji}\u2600-\u27bf\U0001f000-\U0001faff]--[#*©®\p{L}\p{N}\p{Regional_Indicator}]]"
EMOJI = PICTURE + r"[\p{Emoji_Modifier}\U000e0020-\U000e007f]*"
WORDS = (
    rf"{LETTER}[{LETTER}\p{{M}}]*|{UNSPACED}\p{{M}}*"
    rf"|{EMOJI}(?:\u200d{EMOJI})*|\p{{Regional_Indicator}}{{1,2}}"
)
PATTERNS = {
    "words": regex.compile(WORDS, regex.V1),
    "punctuation": regex.compile(WORDS + r"|[\p{P}\p{S}]", regex.V1),
}
SELECTOR = regex.compile(r"\p{Variation_Selector}")


def tokens(text: str | None, tokenizer: str) -> list[str]:
    visible = (text or "").translate(dict.fromkeys([0xAD, 0x2060, 0xFEFF]))
    folded = unicodedata.normalize("NFKC", visible).casefold()
    if tokenizer == "whitespace":
        return folded.split()
    return PATTERNS[tokenizer].findall(SELECTOR.sub("", folded))


def ngrams(text: str | None, tokenizer: str, min_n: int, max_n: int) -> list[str]:
    words = tokens(text, tokenizer)
    sizes = range(min_n, max_n + 1)
    return [" ".join(words[i : i + n]) for n in sizes for i in range(len(words) - n + 1)]
