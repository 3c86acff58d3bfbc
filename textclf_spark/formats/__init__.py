"""Read input files: each format's parser, and the cleaning that all formats share."""
