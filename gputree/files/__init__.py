"""Reads CSV and Parquet files into Arrow tables: parsing, then names, then each column's type."""
