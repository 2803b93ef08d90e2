"""Pictures of columns and findings, as bins and as SVG."""
