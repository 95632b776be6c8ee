"""Problems, instances, claims and the tables that they are read from."""
