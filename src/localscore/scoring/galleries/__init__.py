"""The galleries that users build, change, calibrate and store."""
