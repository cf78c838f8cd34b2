"""The pipeline of a cell, the scheduler and the stores."""
