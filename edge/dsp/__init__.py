"""Signal processing: spectra, sinusoid tracks and onsets."""
