"""The compiled kernel: tokenising, counting and looking up n-grams, scoring, and hashing.

It is optional. Each of its functions has a NumPy reference, which gives the same results and runs
wherever `library.load()` returns None. The C++ is in src/, and `native` is its Python interface.
"""
