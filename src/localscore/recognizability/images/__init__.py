"""Everything that reads images: encoders, fine-tuning and explanations."""
