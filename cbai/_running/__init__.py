"""Running a method on a user's simulator, or many times on an instance."""
