"""What any program needs: errors, atomic files, progress. No TensorFlow here."""
