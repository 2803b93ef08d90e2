"""Engines that count where the data lives: DuckDB, SQL databases through Ibis, and Spark.

Each has a small adapter for what Narwhals lacks. All the rest is written once, in Narwhals.
"""
