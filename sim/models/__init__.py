"""What a sweep draws from."""
