"""Whole jobs on files, which the commands run: recipes, prediction, inspection and the demo."""
