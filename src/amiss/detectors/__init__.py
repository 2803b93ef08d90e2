"""The row-scoring algorithms, free of scikit-learn."""
