"""Pass on only the records that changed."""
