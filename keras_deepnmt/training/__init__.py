"""Training: the step, the loop around it, and what the loop records."""
