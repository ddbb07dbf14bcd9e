"""How a subject's samples become one score."""
