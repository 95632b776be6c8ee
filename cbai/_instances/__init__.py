"""Problems whose truth is known, from given means or from a table."""
