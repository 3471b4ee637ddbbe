"""Reads CSV, Parquet, Excel and ARFF files into Arrow tables.

`parser` splits a file into names and untyped columns, and a `RawTable` checks its header. A
`ColumnReader` then cleans one column, whose type comes from `type_inference` or, for a fitted
model, from `trained_types`. Where a file has only one reading, its `Notes` say what was assumed.
Where a read would be a guess, the error names the flag to pass.
"""
