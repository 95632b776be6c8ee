"""Plots and the slider helper."""
