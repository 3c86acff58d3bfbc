"""Starts local Python workers, as `pyspark.daemon` does, with a faster path to import from."""

import sys

if __name__ == "__main__":
    # Spark puts its archives first. They hold no byte code, so each worker would compile pyspark.
    sys.path.sort(key=lambda entry: entry.endswith((".zip", ".jar")))
    from pyspark.daemon import manager

    manager()
