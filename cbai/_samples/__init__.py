"""The rows of a table, as checked samples of a problem. Nothing is remembered here."""
