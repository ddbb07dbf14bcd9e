"""Templates and galleries that are filtered and weighted by recognizability."""
