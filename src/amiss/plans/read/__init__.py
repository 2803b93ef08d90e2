"""From a plan's TOML to its parts. `document` is the way in."""
