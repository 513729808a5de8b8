"""One module for each runtime or feature, with its own table of PARTS."""
