"""Heads that predict recognizability from stored embeddings."""
