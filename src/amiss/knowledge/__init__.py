"""What a careful reader knows before opening a table: quantities, their units, and words for missing."""
