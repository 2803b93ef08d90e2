"""What the five kinds that need order learn from. `python -m training.order` fits them."""
