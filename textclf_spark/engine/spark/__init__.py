"""The Spark engine. No other package imports pyspark."""
