"""Fit the judge's weights, and measure them on tables left out of the fit. See docs/confidence.md."""
