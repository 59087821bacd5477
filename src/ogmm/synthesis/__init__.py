"""Stage 1: graphs made from a frozen expert alone."""
