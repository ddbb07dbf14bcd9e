"""Thresholds and p-values, from samples that play strangers."""
