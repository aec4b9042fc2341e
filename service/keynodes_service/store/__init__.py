"""The SQL store: connections, tables and blobs."""
