"""Reading text, and turning it into token ids and back."""
