"""``learned``: this package's own extension, a scorer trained on the gallery's labels."""
