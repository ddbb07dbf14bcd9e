"""What is done to the pooled scores."""
