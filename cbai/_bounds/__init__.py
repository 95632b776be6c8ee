"""The lower bound, its surrogate, and the dual that solves both."""
