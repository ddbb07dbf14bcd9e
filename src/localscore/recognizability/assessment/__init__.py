"""The poster's measurements of a head."""
