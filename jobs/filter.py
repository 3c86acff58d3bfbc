"""spark-submit jobs/filter.py INPUT --model DIR --label CLASS --top SHARE --out DIR"""

from textclf_spark.cli import main

if __name__ == "__main__":
    main(command="filter")
