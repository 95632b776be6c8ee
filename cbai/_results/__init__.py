"""What a run reports, whichever method made it."""
