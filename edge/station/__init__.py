"""The receiving end: it stores what nodes send, shows it to rangers and forwards threats."""
