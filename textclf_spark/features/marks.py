"""The full-width marks that set other terms apart from word n-grams, as in "［city］is：new＿york".

Every tokenizer applies NFKC, which replaces these characters, so no word contains one. Only word
n-grams contain spaces, so code that counts or splits words treats any other term as one word.
"""

SPACE = "＿"
FOLD_TOPIC = "topic＠"
CHARACTERS = "char："  # The prefix of character n-grams. A column's mark may come before it.


def prefix(family: str) -> str:
    return f"{family}："


def column_mark(name: str) -> str:
    return f"［{escape_spaces(name)}］"


def escape_spaces(text: str) -> str:
    return SPACE.join(text.split())


def topic_prefix(parts: tuple[int, ...] | None) -> str:
    """Return the prefix of a fold's topics, given its training parts. None is the final model."""
    return prefix("topic" if parts is None else f"{FOLD_TOPIC}{'+'.join(map(str, parts))}")
