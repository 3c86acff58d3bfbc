"""Run passes over Arrow tables, on Spark or on this machine's cores. Start with base.py."""
