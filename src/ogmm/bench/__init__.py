"""The benchmarks: their data, tasks and runners, and the tables made from their results."""
