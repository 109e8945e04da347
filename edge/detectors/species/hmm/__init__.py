"""Element HMMs of frequency tracks (Jančovič and Köküer), and the species scores they give."""
