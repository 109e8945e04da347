"""The systems of the FSC22 paper (Bandara and others, 2023), to compare our models with."""
