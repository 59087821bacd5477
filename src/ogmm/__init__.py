"""Merge graph neural networks that were trained apart, without their training data."""
