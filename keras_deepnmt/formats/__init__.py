"""Readers of users' files: lines, tables, TMX, XLIFF, PO and n-best lists."""
