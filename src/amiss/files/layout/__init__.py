"""Where in a grid of cells the table starts and ends."""
