"""Readers and writers for workbooks (xlsx, xls, ods) and delimited text."""
