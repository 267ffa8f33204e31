"""Translates whole files. The code for each format finds the prose, and copies everything else."""
