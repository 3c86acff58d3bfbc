"""spark-submit jobs/clean.py INPUT --out DIR"""

from textclf_spark.cli import main

if __name__ == "__main__":
    main(command="clean")
