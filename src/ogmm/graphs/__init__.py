"""Graphs: what their features mean, and how they are read, batched and split into domains."""
