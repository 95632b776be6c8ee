"""Measurements for the book's benchmark page. Run them with `make bench`."""
