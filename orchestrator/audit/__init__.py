"""Facts read from binaries, and the checks that judge them."""
