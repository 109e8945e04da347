"""What the networks share: spectrograms in, int8 inference out."""
