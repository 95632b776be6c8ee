"""The paper's one-sample-at-a-time rules and their stopping, compiled."""
