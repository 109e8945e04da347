"""Forest sounds: spectra, the int8 network, and evidence."""
