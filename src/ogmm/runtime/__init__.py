"""What every layer needs and that knows nothing of graphs: errors, seeds, progress and jobs."""
