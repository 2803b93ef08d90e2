"""From text to numbers and dates."""
