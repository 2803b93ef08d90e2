"""All that touches scikit-learn."""
