"""The measured shapes of the score distributions, and the model that predicts from them."""
