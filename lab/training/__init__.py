"""Ways to fit the autoencoders. Only `refinement` needs torch."""
