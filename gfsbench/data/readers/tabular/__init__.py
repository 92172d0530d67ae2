"""CSV and Parquet tables: parsing, column types, and the node and edge tables of a graph."""
