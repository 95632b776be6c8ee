"""Problems and their claims."""
