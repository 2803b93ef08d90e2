"""The model behind `OutlierDetector`."""
