"""The `rounds` method: evidence, planning, ask and tell, saved files."""
